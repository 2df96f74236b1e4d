"""The type rules of ONNX's ops."""
