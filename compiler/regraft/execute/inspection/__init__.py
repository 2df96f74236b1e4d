"""Looking inside a running model: stepping, dumps, statistics and error by layer."""
