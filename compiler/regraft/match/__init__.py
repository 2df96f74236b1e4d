"""Patterns in two spellings, and the one matcher that runs them."""
