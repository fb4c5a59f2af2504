"""Scans and filters."""

__all__: list[str] = []
