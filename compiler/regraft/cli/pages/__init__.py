"""HTML reports. Each is one file that loads nothing."""
