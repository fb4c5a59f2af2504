"""Argand's operations on torch tensors, with PyTorch's name and signature wherever PyTorch has the operation."""

import typing as _typing

from ._arithmetic import *
from ._arrange import *
from ._dropout import *
from ._elementary import *
from ._fft import *
from ._generated import *
from ._index import *
from ._linalg import *
from ._loss import *
from ._matrices import *
from ._norm import *
from ._pool import *
from ._reduction import *
from ._sequence import *
from ._shape import *
from ._signal import *
from ._softmax import *
from ._spectrogram import *
from ._window import *

# A type checker would take a list that it cannot read for an empty one. It follows the imports instead.
if not _typing.TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_")]
