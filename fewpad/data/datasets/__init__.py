"""Published data sets. Each has one file, whose `read(root)` gives its photos, or nothing for another layout."""
