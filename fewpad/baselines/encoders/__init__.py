"""Encoders of the comparison systems."""
