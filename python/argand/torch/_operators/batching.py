"""The operators under vmap. Most take the mapped dimension as one more batch dimension, and the rest run in a loop."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import shapes
from .schema import FUNCTIONS, Call, Gradient, overload

_ELEMENTWISE = re.compile(
    "(add|sub)(_alpha)?|mul|div|neg|exp|log|sqrt|pow|eq|ne|[lg][te]|logical_.*|where|clamp|conj|abs|angle|sgn|complex|"
    "polar|square|log10|log1p|expm1|sinc|atan2|floor|round|remainder|(max|min)imum|masked_fill|is(nan|finite|close)"
)
# These broadcast all but the last two dimensions of their operands.
_MATRIX_PRODUCTS = re.compile("matmul|scaled_dot_product_attention")
_MASK = 3  # Its position among attention's operands.
# These take any leading dimensions in their first operand.
_TRAILING = re.compile(
    "linear|dense|(layer|rms)_norm|i?stft|(inverse_|mel_)?spectrogram(_fbanks)?|resample|rotary_embedding|tri[lu]|"
    "adjoint|p?inv|cholesky|(slog)?det|qr|eigh|svd|pad|embedding"
)
# These take one batch dimension in their first operand. With a number of axes in the name, it may be absent.
_ONE_BATCH = re.compile(
    r"(?:conv|conv_transpose|spectral_conv|(?:adaptive_)?(?:avg|max|lp)_pool)(\d)d(?:_with_indices)?|"
    "interpolate|group_norm|c?prelu|modrelu"
)
_DIMENSIONS = ("dim", "dims", "dimension", "dim1", "dim2")


class Folding(NamedTuple):
    """How one call does the work of a mapped one."""

    # The operands that get the mapped dimension, in front. The others must be the same for the whole batch.
    carriers: Collection[int]
    options: Sequence[Any]
    # Whether it is joined with the dimension after it, in these operands and in the results.
    joins: bool = False
    # The rank to which each of these operands is padded first, so that they still broadcast.
    rank: int = 0

    def fold(self, x: Tensor, is_result: bool = False) -> Tensor:
        padded = x if is_result else x[(slice(None), *[None] * (self.rank + 1 - x.dim()))]
        return padded.flatten(0, 1) if self.joins else padded


def _broadcasting(call: Call, varying: Collection[int], least_rank: int) -> Folding | None:
    tensors = [x for x in call.operands if isinstance(x, Tensor)]
    # A tensor without dimensions would begin to count in type promotion.
    promotes = len({x.dtype for x in tensors}) > 1 and any(call.operands[i].dim() == 0 for i in varying)
    if promotes or any(x.dim() < least_rank for x in tensors):
        return None
    return Folding(varying, call.options, rank=max(x.dim() for x in tensors))


def _along_dimensions(call: Call, names: Sequence[str]) -> Folding | None:
    """For a function of one tensor, or of a list of them, whose options name the dimensions that it works along."""
    options, rank = dict(zip(names, call.options, strict=True)), call.operands[0].dim()
    # `cat` skips an empty vector beside tensors of any rank, and `roll` without dimensions flattens.
    if rank == 0 or any(x.dim() != rank for x in call.operands) or (call.key == "roll" and not options["dims"]):
        return None
    # An empty list means all the dimensions, but for a transform with sizes or in two dimensions it means the last.
    if options.get("dim") == [] and not options.get("s") and not call.key.endswith("fft2"):
        options["dim"] = list(range(rank))
    for name in options.keys() & _DIMENSIONS:
        given = options[name]
        options[name] = [dim + (dim >= 0) for dim in given] if isinstance(given, list) else given + (given >= 0)
    return Folding(range(len(call.operands)), list(options.values()))


def _rule_for(call: Call, varying: Collection[int]) -> Folding | None:
    function = FUNCTIONS[call.key]
    kinds = [parameter["kind"] for parameter in function["parameters"] if parameter["is_operand"]]
    options = [p["name"] for p in function["parameters"] if not p["is_operand"] and p["kind"] != "generator"]
    if _ELEMENTWISE.fullmatch(call.key) or ("domain" in function and len(kinds) == 1):
        return _broadcasting(call, varying, 0)
    if _MATRIX_PRODUCTS.fullmatch(call.key):
        # A mask must not be larger than the scores, so the query is mapped with it. A seed rules out the folding.
        return _broadcasting(call, {0, *varying} if _MASK in varying else varying, 2)
    if call.key == "qr" and call.options[0] == "r":  # Its Q is empty, whatever the batch.
        return None
    if _TRAILING.fullmatch(call.key):
        return Folding([0], call.options)
    if match := _ONE_BATCH.fullmatch(call.key):
        rank = call.operands[0].dim()
        return Folding([0], call.options, joins=not match[1] or rank == int(match[1]) + 2) if rank >= 2 else None
    if kinds in (["tensor"], ["tensors"]) and set(options) & set(_DIMENSIONS):
        return _along_dimensions(call, options)
    return None


def _folding_for(example: Call, varying: Collection[int]) -> Folding | None:
    """`example` is one call of the batch, and `varying` has the operands that the others do not share."""
    folding = _rule_for(example, varying)
    if folding is None or not set(varying) <= set(folding.carriers):
        return None
    shapes.infer(example)  # It raises for arguments that only the further dimension would make valid.
    return folding


def _examples(values: Sequence[Any], dims: Sequence[Any], index: int) -> list[Any]:
    """The values for one call of the batch. Those of an empty batch have only a shape and a dtype."""

    def example(x: Tensor, dim: int) -> Tensor:
        return x.select(dim, index) if x.shape[dim] > 0 else x.new_empty(x.movedim(dim, 0).shape[1:])

    return [example(x, dim) if isinstance(dim, int) else x for x, dim in zip(values, dims, strict=True)]


def _leading(x: Tensor, dim: int | None, size: int) -> Tensor:
    return x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)


def _in_a_loop(compute: Callable[[int], Sequence[Tensor]], size: int) -> list[Tensor]:
    return [torch.stack(results) for results in zip(*map(compute, range(size)), strict=True)]


def _dispatch(call: Call) -> Sequence[Tensor]:
    results = overload(call.key)(*call.arguments())
    return [results] if isinstance(results, Tensor) else list(results)


def map_call(call: Call, dims: Sequence[Any], size: int) -> list[Tensor]:
    """The results, with the mapped dimension in front. `dims` says where each operand has it, if anywhere."""
    example = call.on(_examples(call.operands, dims, 0))
    if size == 0:
        return [y.new_empty(0, *y.shape) for y in shapes.results_of(example)]
    folding = _folding_for(example, [i for i, dim in enumerate(dims) if isinstance(dim, int)])
    if folding is None:
        return _in_a_loop(lambda index: _dispatch(call.on(_examples(call.operands, dims, index))), size)
    operands = [
        folding.fold(_leading(x, dims[i], size)) if i in folding.carriers else x for i, x in enumerate(call.operands)
    ]
    results = _dispatch(call._replace(operands=operands, options=folding.options))
    return [y.unflatten(0, (size, y.shape[0] // size)) if folding.joins else y for y in results]


def _roles(operands: int, count: int, end: int) -> list[int | None]:
    """For each variable of a gradient, the operand whose shape it has. None stands for a result's."""
    if count == operands:
        return [*range(operands), *[None] * (end - count)]
    earlier = _roles(operands, end - count, count)
    return earlier + earlier[: end - count]


def map_gradient(gradient: Gradient, dims: Sequence[Any], size: int) -> list[Tensor]:
    """The same for a gradient. `dims` is for its variables, since residuals are never mapped."""
    variables, count = gradient.variables(), len(gradient.call.operands)
    example = gradient.on(_examples(variables, dims, 0))
    if size == 0:
        return [x.new_empty(0, *x.shape) for x in example.targets()]
    roles = _roles(count, len(gradient.wanted), len(variables))
    # An operand with a gradient or a tangent gets a copy for each call, or else their shares would be added up.
    is_varying = [
        x is not None if i >= count else isinstance(dims[i], int) or gradient.wanted[i] for i, x in enumerate(variables)
    ]
    varying = {role for role, varies in zip(roles, is_varying, strict=True) if varies and role is not None}
    folding = _folding_for(example.call, varying) if gradient.saved is None else None
    if folding is None:
        return _in_a_loop(lambda index: gradient.on(_examples(variables, dims, index)).dispatch(), size)
    folded = [
        folding.fold(_leading(x, dim, size), role is None) if x is not None and role in (None, *folding.carriers) else x
        for x, dim, role in zip(variables, dims, roles, strict=True)
    ]
    results = gradient._replace(call=gradient.call._replace(options=folding.options)).on(folded).dispatch()
    return [y.reshape(size, *x.shape) for y, x in zip(results, example.targets(), strict=True)]


def map_batched_cotangents(gradient: Gradient) -> list[Tensor]:
    """For the older vmap behind `is_grads_batched` and vectorized Jacobians, which tells no level and no size."""
    variables = gradient.variables()
    for level in range(1, 64):
        # Asked for a level that a tensor lacks, PyTorch gives it a dimension of the size that it is told.
        unwrapped = [torch._remove_batch_dim(x, level, 0, 0) if isinstance(x, Tensor) else None for x in variables]
        dims = [0 if x is not None and len(x) > 0 else None for x in unwrapped]
        if 0 in dims:
            plain: list[Any] = [x if dim is None else y for x, y, dim in zip(variables, unwrapped, dims, strict=True)]
            size = len(plain[dims.index(0)])
            return [torch._add_batch_dim(y, 0, level) for y in map_gradient(gradient.on(plain), dims, size)]
    raise ValueError(f"{gradient.call.key}: a batch of cotangents must not be empty")
