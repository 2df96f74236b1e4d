"""What ONNX's ops are and do."""
