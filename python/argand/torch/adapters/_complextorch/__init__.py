"""The layers of complextorch."""
