"""What the mode asks of torch.compile. Only traced code imports this file, since it loads the compiler."""

from typing import Any

import torch
from torch import Tensor
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.fx.experimental.symbolic_shapes import has_static_value


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator,unused-ignore]
def may_enter_mode() -> bool:
    """Dynamo refuses a change of modes inside a checkpoint or a branch of `torch.cond`, as a side effect."""
    return bool(InstructionTranslator.current_tx().output.is_root_tracer())


def is_static(arguments: list[Any]) -> bool:
    """Whether all sizes are known at compile time."""
    for x in arguments:
        for size in x.shape if isinstance(x, Tensor) else (x,):
            if isinstance(size, int) and not has_static_value(size):
                return False
    return True
