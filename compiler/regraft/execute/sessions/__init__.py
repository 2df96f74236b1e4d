"""Opening a model, or a part of one, and running it."""
