"""Guided capture: one-time sessions, the customer's viewfinder, and the delivery of judged photos."""
