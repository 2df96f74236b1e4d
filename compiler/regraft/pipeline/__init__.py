"""Passes, where they come from, and the manager that runs and checks them."""
