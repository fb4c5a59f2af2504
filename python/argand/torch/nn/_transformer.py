"""The Transformer encoder layer."""

__all__: list[str] = []
