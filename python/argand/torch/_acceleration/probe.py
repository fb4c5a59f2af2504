"""Compares an adapter with the layer that it would stand in for, since packages change and a name proves nothing."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ..adapters._registry import Adapter
from .comparison import difference
from .names import is_user_written
from .patches import is_patched
from .result_orders import ResultOrders, learn_orders, one_of_each_rank, reordered, usual_orders
from .subjects import Arguments, disturbed, jittered, scaled, stand_in_for, with_scaled_buffers
from .trial import Outcome, attempt, generators_kept, seed_all

# The sign of the parameters' disturbance and the scale of the input, in training and in evaluation. An epsilon shows
# only in small values, and a clamp only in large ones. Powers of two keep ties.
_TRIALS = {True: [(1, 1.0), (-1, 2.0**-9), (1, 2.0**4)], False: [(-1, 1.0), (1, 2.0**-9)]}
# A layer with more parameters than this gets one sample, so that the probe costs only a few steps of training.
_HUGE = 2**21
# Relative errors of two and three units in the last place of float32.
_JITTERS = 2 * 2.0**-23, 3 * 2.0**-23


@dataclass(frozen=True)
class Terms:
    """What it takes for an adapter to stand in for a layer, in training or in evaluation."""

    orders: ResultOrders
    # Dropout's masks follow memory, so the adapter needs its input as the layer would have had it, or even row-major.
    minds_order: bool
    needs_row_major: bool
    # The adapter's gradient needs a tensor that the layer's does not, and that the model may therefore overwrite.
    copies_input: bool
    copies_output: bool


@dataclass(frozen=True)
class Verdict:
    """The terms for each value of `training` in which the adapter is proved, or else why there are none."""

    terms: dict[bool, Terms]
    reason: str | None = None
    # Whether the layer computes something else than the adapter, or the comparison failed. That deserves a warning.
    is_unexpected: bool = False


class _Mismatch(Exception):
    """Its message completes the words "since it"."""


def _own(layer: nn.Module, arguments: Arguments, error: float = 0) -> Outcome | None:
    """None if the layer refuses the sample."""
    try:
        return attempt(type(layer).forward, layer, arguments, error)
    except Exception:
        return None


def _compare(
    adapter: Adapter, layer: nn.Module, arguments: Arguments, theirs: Outcome | None = None, ours_get: Any = None
) -> tuple[Outcome, Outcome] | None:
    """The adapter's outcome and the layer's, which agree. None if either declines. Raises `_Mismatch`."""
    mode = "training" if layer.training else "evaluation"
    try:
        ours = attempt(adapter.forward, layer, ours_get or arguments)
    except Exception as error:
        if _own(layer, arguments) is None:
            return None
        raise _Mismatch(f"makes its adapter raise {type(error).__name__} in {mode} ({error})") from None
    theirs = ours and (theirs or _own(layer, arguments))
    if ours is None or theirs is None:
        return None

    def repeats() -> list[Outcome]:
        return list(filter(None, (_own(*jittered(layer, arguments, error), error) for error in _JITTERS)))

    if name := difference(ours, theirs, repeats):
        raise _Mismatch(f"differs from its adapter in {name}, in {mode}")
    return ours, theirs


def _agrees(adapter: Adapter, layer: nn.Module, arguments: Arguments, ours_get: Arguments) -> bool | None:
    try:
        return _compare(adapter, layer, arguments, ours_get=ours_get) and True
    except _Mismatch:
        return False


def _demands_on_order(adapter: Adapter, layer: nn.Module, served: list[tuple[Arguments, Outcome]]) -> tuple[bool, bool]:
    """Tries inputs that are not row-major. Returns `minds_order` and `needs_row_major`."""
    minds_order = layer.training and any(isinstance(module, nn.Dropout) for module in layer.modules())
    needs_row_major = False
    outcomes = {id(sample): theirs for sample, theirs in served}
    for sample in one_of_each_rank([sample for sample, _ in served]):
        theirs = outcomes[id(sample)]
        others = [reordered(sample, order) for order in usual_orders(sample[0].dim())[1:]]
        if not theirs.draws_random_numbers:
            for other in others[:1]:
                _compare(adapter, layer, sample, theirs, other)
            continue
        for other in others:
            minds_order = minds_order or not _agrees(adapter, layer, sample, other)
            needs_row_major = needs_row_major or _agrees(adapter, layer, other, other) is False
    return minds_order or needs_row_major, needs_row_major


def _terms(adapter: Adapter, layers: dict[int, nn.Module], samples: list[Arguments], training: bool) -> Terms | None:
    """None if no sample has shown anything."""
    (sign, _), *others = _TRIALS[training]
    layer = layers[sign].train(training)
    is_huge = sum(x.numel() for x in layer.parameters()) > _HUGE
    served, copies_input, copies_output = [], False, False
    for sample in samples:
        if pair := _compare(adapter, layer, sample):
            ours, theirs = pair
            copies_input |= ours.saves_input and not (theirs.saves_input or theirs.writes_input)
            copies_output |= ours.saves_output and not theirs.saves_output
            if any(y.isfinite().any() for y in theirs.outputs):
                served.append((sample, theirs))
        if served and is_huge:
            break
    if not served:
        return None
    for sign, scale in others[: 1 if is_huge else None]:
        varied = with_scaled_buffers(layers[sign], scale).train(training)
        for sample, _ in served:
            _compare(adapter, varied, scaled(sample, scale))
    minds_order, needs_row_major = _demands_on_order(adapter, layer, served)
    orders = learn_orders(layer, [sample for sample, _ in served])
    return Terms(orders, minds_order, needs_row_major, copies_input, copies_output)


def _round(adapter: Adapter, subject: nn.Module, seed: int) -> Verdict:
    seed_all(seed)
    samples = [sample if type(sample) is tuple else (sample,) for sample in adapter.samples(subject)]
    layers = {sign: disturbed(subject, samples, sign, seed + 100) for sign in (1, -1)}
    try:
        found = {training: _terms(adapter, layers, samples, training) for training in (True, False)}
    except _Mismatch as mismatch:
        return Verdict({}, str(mismatch), is_unexpected=True)
    terms = {training: terms for training, terms in found.items() if terms}
    return Verdict(terms, None if terms else "takes none of the samples that its adapter serves, so nothing is proved")


def _verdict(layer: nn.Module, adapter: Adapter) -> Verdict:
    if any(nn.parameter.is_lazy(x) for x in (*layer.parameters(), *layer.buffers())):
        return Verdict({}, "is not initialized yet; accelerate it again after its first call")
    subject = stand_in_for(layer)
    if obstacle := adapter.obstacle(subject):
        return Verdict({}, obstacle)
    verdict = _round(adapter, subject, 0)
    if verdict.is_unexpected:
        # Rounding can put a value on the other side of a kink, as of ReLU. That is too rare to happen again.
        second = _round(adapter, subject, 1)
        if second.terms and _round(adapter, subject, 2).terms:
            verdict = second
    # A patch may do what no probe sees, such as keep a log. Whoever registers an adapter answers for their own class.
    if verdict.terms and is_patched(type(subject)) and not is_user_written(adapter.forward):
        return Verdict({}, "has a patched forward", is_unexpected=True)
    return verdict


def probe(layer: nn.Module, adapter: Adapter) -> Verdict:
    """Leaves the layer, its hooks and the random generators as they were, and raises nothing."""
    # PyTorch keeps its modes for each thread: no_grad, inference, autocast, the default device, dispatch modes and
    # saved-tensor hooks. So a new thread has none of the caller's.
    with generators_kept(), warnings.catch_warnings(action="ignore"), torch.autograd.set_detect_anomaly(False):
        try:
            with ThreadPoolExecutor(1) as executor:
                return executor.submit(_verdict, layer, adapter).result()
        except Exception as error:
            return Verdict({}, f"could not be probed ({type(error).__name__}: {error})", is_unexpected=True)


def _described(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return tuple(map(_described, value))
    if isinstance(value, dict):
        return tuple((key, _described(item)) for key, item in value.items())
    if isinstance(value, set):
        return frozenset(value)
    return (type(value), value) if isinstance(value, (int, float, complex, str)) else id(value)


def _settings(module: nn.Module) -> Any:
    """The probe disturbs the state dict, so its values do not count. Those of any other tensor do."""
    tensors = module._parameters | module._buffers
    shapes = {
        name: (tuple(x.shape), x.dtype)
        for name, x in tensors.items()
        if x is not None and not nn.parameter.is_lazy(x) and name not in module._non_persistent_buffers_set
    }
    others = {name: x for name, x in vars(module).items() if name not in ("_parameters", "_buffers", "_modules")}
    return _described(others | tensors | shapes)


def configuration(layer: nn.Module) -> Any:
    """Equal for layers that differ only in the values of their state dicts, and so need only one probe."""
    return tuple((name, type(x), _settings(x)) for name, x in layer.named_modules(remove_duplicate=False))
