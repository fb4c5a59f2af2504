"""Functions that build and contract matrices."""

__all__: list[str] = []
