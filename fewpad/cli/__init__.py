"""The `fewpad` command. It has no public names."""
