"""The rules that find a fault about which PyTorch says nothing."""
