"""How ops differ from one opset to the next."""
