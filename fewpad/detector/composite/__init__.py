"""The composite check: it finds swapped portraits and overwritten fields by comparing regions with the shots'."""
