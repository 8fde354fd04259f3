"""How `default` and `fast` are made, and `fewpad fit`."""
