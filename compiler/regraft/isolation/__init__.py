"""Runs a runtime in a child process, so that its crashes, aborts and hangs become errors."""
