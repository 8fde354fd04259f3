"""From pixels to a card, its views and its measures."""
