"""Element-wise functions beyond arithmetic, and tests of elements."""

__all__: list[str] = []
