"""What a registry learns from the uploads that it keeps: reuse, the review queue, proposals, new designs, reports."""
