"""Mixed precision for complex models."""

from ._context import autocast
from ._scaler import GradScaler

__all__ = ["GradScaler", "autocast"]
