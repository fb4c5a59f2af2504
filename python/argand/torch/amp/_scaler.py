"""Loss scaling for models with complex parameters."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor


class GradScaler(torch.amp.GradScaler):
    """`torch.amp.GradScaler` for complex gradients too. It skips a step if any real or imaginary part is not finite."""

    def _unscale_grads_(self, optimizer: torch.optim.Optimizer, *args: Any, **kwargs: Any) -> Any:
        parameters = [_with_real_gradient(x) for group in optimizer.param_groups for x in group["params"]]
        stand_in: Any = SimpleNamespace(param_groups=[{"params": parameters}])
        return super()._unscale_grads_(stand_in, *args, **kwargs)


def _with_real_gradient(parameter: Tensor) -> Tensor:
    """The parameter, or a tensor whose gradient is a real view of the parameter's complex one."""
    gradient = parameter.grad
    if gradient is None or not gradient.is_complex():
        return parameter
    # A lazy conjugate has no real view, and PyTorch's optimizers need one as well.
    parameter.grad = gradient = gradient.resolve_conj()
    parts = torch.view_as_real((gradient._values() if gradient.is_sparse else gradient).detach())
    stand_in = parts.detach()
    stand_in.grad = parts
    return stand_in
