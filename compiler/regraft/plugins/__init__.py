"""Finds and imports plugins, which bring passes, targets, analyses and ops."""
