"""Reading and writing OpenVINO IR files."""
