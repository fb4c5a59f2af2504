"""State-space layers."""

__all__: list[str] = []
