"""The layers of complexPyTorch."""
