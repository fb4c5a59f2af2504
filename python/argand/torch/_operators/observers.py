"""Whether anything but reverse-mode autograd follows a call. If nothing does, it need not pass the dispatcher."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.autograd import forward_ad
from torch.fx import Proxy
from torch.nn import Parameter

# Dispatch modes, torch.func, vmap and tracers each switch on a dispatch key for their thread. These two are always on.
USUAL_KEYS = (DispatchKeySet(DispatchKey.BackendSelect) | DispatchKeySet(DispatchKey.ADInplaceOrView)).raw_repr()
_included_keys = torch._C._dispatch_tls_local_include_set


def in_forward_mode() -> bool:
    return bool(forward_ad._current_level >= 0)


def is_observed(operands: Iterable[object]) -> bool:
    if _included_keys().raw_repr() & ~USUAL_KEYS or forward_ad._current_level >= 0:
        return True
    for x in operands:
        if isinstance(x, Proxy) or (isinstance(x, Tensor) and (type(x) not in (Tensor, Parameter) or x.is_meta)):
            return True
    return False
