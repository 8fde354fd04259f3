"""Heads of the comparison systems."""
