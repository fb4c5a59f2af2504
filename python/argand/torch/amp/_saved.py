"""Keeps what a call saves for its gradient in 16 bits, although the call computes in 32."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor


class _Twin(NamedTuple):
    """The numbers of a 32-bit storage in 16 bits, in the same order, from the offset of `values` on."""

    values: Tensor
    # The version of the 32-bit tensor that they were taken from.
    version: int


# Several calls often save one activation. They share its twin.
_TWINS: WeakKeyDictionary[torch.UntypedStorage, _Twin] = WeakKeyDictionary()


def can_hook() -> bool:
    """A compiler or a tracer chooses for itself what to save, and torch.func allows no hooks."""
    return (
        not torch.compiler.is_compiling()
        and torch.is_grad_enabled()
        and torch._C._autograd._saved_tensors_hooks_is_enabled()
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()
    )


def _is_plain(x: Tensor) -> bool:
    return type(x) is Tensor and x.layout == torch.strided and not x.is_nested and not x._is_zerotensor()


def _is_activation(x: Tensor) -> bool:
    """Parameters and inputs stay in memory anyway."""
    return not (x if x._base is None else x._base).is_leaf


def _parts(x: Tensor) -> Tensor:
    """The real view of the numbers as they are stored."""
    return torch.view_as_real(x.conj() if x.is_conj() else x) if x.is_complex() else x


def _rounded_storage(x: Tensor, precision: torch.dtype) -> _Twin:
    stored = torch.empty(0, dtype=torch.float32, device=x.device).set_(x.untyped_storage())
    return _Twin(stored.to(precision), x._version)


class SavedIn16Bits(torch.autograd.graph.saved_tensors_hooks):
    """The hooks for one call. Hooks that were there before get the 16-bit tensors.

    `widened` pairs 32-bit copies with the tensors that they were made from, which are saved in their place.
    With a `precision`, activations are rounded to it: all that the call saves, or only its `operands`.
    """

    def __init__(
        self,
        widened: Sequence[tuple[Tensor, Tensor]],
        precision: torch.dtype | None,
        operands: Sequence[Tensor] | None = None,
    ) -> None:
        super().__init__(self._pack, self._unpack)
        self._outer = torch._C._autograd._top_saved_tensors_default_hooks(False)
        self._precision = precision
        self._operands = None if operands is None else [x.untyped_storage() for x in operands if _is_plain(x)]
        self._sources = {copy.untyped_storage(): (copy.stride(), x) for copy, x in widened if _is_plain(copy)}

    def __exit__(self, *args: object) -> None:
        super().__exit__(*args)
        # Autograd keeps the hooks, which must not keep the 32-bit tensors.
        self._operands, self._sources = None, {}
        del self.pack_hook, self.unpack_hook

    def _twin(self, x: Tensor) -> _Twin | None:
        if x.dtype not in (torch.float32, torch.complex64) or not _is_plain(x) or x.is_neg() or not x.numel():
            return None
        storage = x.untyped_storage()
        if storage in self._sources:
            strides, source = self._sources[storage]
            if strides == source.stride() and not (source.is_conj() or source.is_neg()):
                return _Twin(_parts(source.detach()), 0)
            precision = source.dtype.to_real()
        elif self._precision and _is_activation(x) and (self._operands is None or storage in self._operands):
            precision = self._precision
        else:
            return None
        twin = _TWINS.get(storage)
        if twin is None or (twin.version, twin.values.dtype) != (x._version, precision):
            twin = _TWINS[storage] = _rounded_storage(x, precision)
        return twin

    def _pack(self, x: Tensor) -> Any:
        twin = self._twin(x)
        kept, widening = x, None
        if twin is not None:
            parts = _parts(x)
            offset = twin.values.storage_offset() + parts.storage_offset()
            kept, widening = twin.values.as_strided(parts.shape, parts.stride(), offset), (x.is_complex(), x.is_conj())
        return (self._outer[0](kept) if self._outer else kept.detach()), kept._version, widening

    def _unpack(self, packed: Any) -> Tensor:
        kept, version, widening = packed
        x: Tensor = self._outer[1](kept) if self._outer else kept
        # Autograd makes this check only where there are no hooks.
        if not self._outer and x._version != version:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an inplace operation: "
                f"a tensor saved under autocast is at version {x._version}; expected version {version} instead"
            )
        if widening is None:
            return x
        is_complex, is_conj = widening
        x = torch.view_as_complex(x.float()) if is_complex else x.float()
        return x.conj() if is_conj else x
