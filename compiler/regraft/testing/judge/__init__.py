"""Decides whether a rewritten case still gives the same results."""
