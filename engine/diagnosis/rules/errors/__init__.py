"""The rules that explain an error which PyTorch raised."""
