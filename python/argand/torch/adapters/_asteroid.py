"""The layers of asteroid."""
