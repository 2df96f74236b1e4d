"""Draws the models and feeds of generated tests."""
