"""Modules that stand in for those of `torch.nn`, with the same state-dict keys, and layers that it lacks."""

import typing as _typing

from ._activation import *
from ._adapters import *
from ._attention import *
from ._conv import *
from ._dropout import *
from ._generated import *
from ._linear import *
from ._norm import *
from ._pool import *
from ._recurrent import *
from ._spectrogram import *
from ._state_space import *
from ._transformer import *

# A type checker would take a list that it cannot read for an empty one. It follows the imports instead.
if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_")]
