"""What OpenVINO's ops are and do."""
