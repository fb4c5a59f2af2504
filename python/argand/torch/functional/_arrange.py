"""Functions that move, sort and choose elements."""

__all__: list[str] = []
