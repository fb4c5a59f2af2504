"""The library's functions as operators of `torch.library`, made from the table of functions.

Each function has three, in `torch.ops.argand`. `conv2d` computes it. `conv2d_forward` also gives the residuals that its
gradient reads, and `conv2d_backward` gives vector-Jacobian products of any order. None writes to an argument.

The name of a function in this module takes its options and gives an Operation, which `_bridge` runs on operands.
"""

from . import registration  # noqa: F401
from ._generated import *
from .schema import Operation as Operation
from .schema import name_of as name_of
