"""A country's threshold for each framing, and the bounds on its error rates. Start at `operating_point.py`."""
