"""Defines the three operators of each function, with their kernels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.compiler.config
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.utils._pytree import tree_map_only

from ... import __version__, _core
from .._exchange import resolved
from . import autograd, batching, kernels, layouts, shapes
from .observers import in_forward_mode, is_observed
from .schema import FUNCTIONS, KINDS, NAMES, Call, Gradient, overload, schemas

_LIBRARY = torch.library.Library("argand", "DEF")
# The layout of a result follows from the operands' strides, so a compiler must keep those.
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)


def _below_autograd(name: str, keys: DispatchKeySet, arguments: Sequence[Any]) -> list[Tensor]:
    with torch._C._AutoDispatchBelowAutograd():
        # The dispatcher would resolve lazy views itself, but it cannot for complex bfloat16.
        if keys.has(DispatchKey.Conjugate) or keys.has(DispatchKey.Negative):
            arguments = tree_map_only(Tensor, lambda x: resolved(x) if x.is_conj() or x.is_neg() else x, arguments)
        results = overload(name).redispatch(keys & torch._C._after_autograd_keyset, *arguments)
    return [results] if isinstance(results, Tensor) else list(results)


def _recorded(name: str, keys: DispatchKeySet, arguments: Sequence[Any], stage: Gradient) -> list[Tensor]:
    compute = partial(_below_autograd, name, keys, arguments)
    is_tracked = in_forward_mode() or autograd.needs_history(stage.variables())
    return list(autograd.record(stage, compute) if is_tracked else compute())


def _can_trace_residuals(call: Call) -> bool:
    """They suit a compiler, which fixes their sizes and takes one gradient of one level."""
    is_compiled = torch._guards.TracingContext.try_get() is not None and not torch.compiler.is_exporting()
    is_transformed = torch._C._are_functorch_transforms_active() or in_forward_mode()
    return is_compiled and not is_transformed and not shapes.is_symbolic(call)


def _traced_forward(keys: DispatchKeySet, call: Call, needs_gradient: Sequence[bool]) -> Any:
    results, _, positions = shapes.infer(call, needs_gradient)
    outputs = _below_autograd(f"{call.key}_forward", keys, [*call.arguments(), list(needs_gradient)])
    return outputs[: len(results)], outputs[len(results) :], positions


def _to_be_saved(call: Call) -> Call:
    """All operands will be saved, but the caller may overwrite those that the gradient does not read."""
    function, operands = FUNCTIONS[call.key], list(call.operands)
    results, _, read = shapes.infer(call, [isinstance(x, Tensor) and x.requires_grad for x in operands])
    is_written = [parameter["is_written"] for parameter in function["parameters"] if parameter["is_operand"]]
    updates = len(results) > function["result_count"] and any(is_written)
    for i, x in enumerate(operands):
        if isinstance(x, Tensor) and i not in read:
            # Statistics that are being updated do not affect the gradient. If a compiler found them in the backward
            # pass, it could repeat the update there, as that of PyTorch 2.8 does.
            operands[i] = torch.ones_like(x) if updates and is_written[i] else x.clone()
    return call.on(operands)


def _function_autograd(key: str, keys: DispatchKeySet, *arguments: Any) -> Any:
    call = Call.from_arguments(key, arguments)
    if not is_observed(call.operands):
        return call.returned(autograd.run_directly(call))
    if autograd.needs_history(call.operands) and not shapes.depends_on_values(call):
        if _can_trace_residuals(call):
            return call.returned(autograd.Argand.apply(call, partial(_traced_forward, keys), *call.operands))
        call = _to_be_saved(call)
    return call.returned(_recorded(key, keys, arguments, autograd.as_stage(call)))


def _forward_autograd(key: str, keys: DispatchKeySet, *arguments: Any) -> list[Tensor]:
    return _recorded(f"{key}_forward", keys, arguments, autograd.as_stage(Call.from_arguments(key, arguments)))


def _backward_autograd(key: str, keys: DispatchKeySet, *arguments: Any) -> list[Tensor]:
    gradient = Gradient.from_arguments(key, arguments)
    tensors = [*gradient.variables(), *(gradient.saved or ())]
    if not autograd.needs_history(tensors) and not is_observed(tensors):
        return _backward_kernel(key, *arguments)
    return _recorded(f"{key}_backward", keys, arguments, gradient)


def _function_kernel(key: str, *arguments: Any) -> Any:
    call = Call.from_arguments(key, arguments)
    return call.returned(kernels.run(call))


def _forward_kernel(key: str, *arguments: Any) -> list[Tensor]:
    results, residuals, _ = kernels.forward(Call.from_arguments(key, arguments), arguments[-1])
    return results + residuals


def _backward_kernel(key: str, *arguments: Any) -> list[Tensor]:
    gradient = Gradient.from_arguments(key, arguments)
    found = [y for y, is_wanted in zip(kernels.backward(gradient), gradient.wanted, strict=True) if is_wanted]
    pairs = zip(gradient.targets(), found, strict=True)
    return [layouts.empty_gradient(NAMES[key], x).zero_() if y is None else y for x, y in pairs]


def _function_fake(key: str, *arguments: Any) -> Any:
    call = Call.from_arguments(key, arguments)
    return call.returned(shapes.results_of(call))


def _forward_fake(key: str, *arguments: Any) -> list[Tensor]:
    return shapes.results_and_residuals_of(Call.from_arguments(key, arguments), arguments[-1])


def _backward_fake(key: str, *arguments: Any) -> list[Tensor]:
    return [layouts.empty_gradient(NAMES[key], x) for x in Gradient.from_arguments(key, arguments).targets()]


def _function_vmap(key: str, info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
    call = Call.from_arguments(key, arguments)
    return call.returned(batching.map_call(call, Call.from_arguments(key, dims).operands, info.batch_size)), 0


def _backward_vmap(key: str, info: Any, dims: Sequence[Any], *arguments: Any) -> tuple[list[Tensor], int]:
    variables = Gradient.from_arguments(key, dims).variables()
    return batching.map_gradient(Gradient.from_arguments(key, arguments), variables, info.batch_size), 0


def _backward_older_vmap(key: str, *arguments: Any) -> list[Tensor]:
    return batching.map_batched_cotangents(Gradient.from_arguments(key, arguments))


def _define(key: str, schema: str, kernel: Any, fake: Any, differentiated: Any, mapped: Any = None) -> None:
    name = _LIBRARY.define(schema, tags=_TAGS)
    _LIBRARY.impl(name, partial(kernel, key), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, partial(differentiated, key), "Autograd", with_keyset=True)
    torch.library.register_fake(f"argand::{name}", partial(fake, key), lib=_LIBRARY)
    if mapped is not None:
        torch.library.register_vmap(f"argand::{name}", partial(mapped, key), lib=_LIBRARY)


def _define_all() -> None:
    for key, function in FUNCTIONS.items():
        plain, forward, backward = schemas(key)
        _define(key, plain, _function_kernel, _function_fake, _function_autograd, _function_vmap)
        if not {"tensor", "tensor_or_number", "tensors"}.intersection(KINDS[key]):
            continue
        if not function["has_value_dependent_shape"]:
            _define(key, forward, _forward_kernel, _forward_fake, _forward_autograd)
        _define(key, backward, _backward_kernel, _backward_fake, _backward_autograd, _backward_vmap)
        _LIBRARY.impl(f"{key}_backward", partial(_backward_older_vmap, key), "Batched")


_define_all()
# PyTorch caches compiled code on disk, and that code knows the layouts and the residuals of one build.
_BUILD = sum(file.stat().st_size for file in (Path(_core.__file__), *Path(__file__).parent.glob("*.py")))
torch.compiler.config.cache_key_tag += f" argand {__version__} {_BUILD}"
