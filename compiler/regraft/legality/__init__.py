"""What a target takes: its description, where targets come from, and its verdict on each node."""
