"""Says what `accelerate` has swapped, what it has left, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from ..adapters._registry import adapter_for
from . import interception, layers
from .adapted import is_adapted, is_intact
from .patches import forward_version
from .swapping import original_class
from .walk import require_module


@dataclass(frozen=True)
class Entry:
    """One layer, by its name in `named_modules`. The reason is a sentence that lacks its subject."""

    name: str
    class_name: str
    swapped: bool
    reason: str


def _listed(names: list[str]) -> str:
    return (names[0] or "(the model)") + (f" and {len(names) - 1} more" if len(names) > 1 else "")


@dataclass(frozen=True, repr=False)
class Report:
    """It prints as a table, in which like layers share a row, and iterates over its entries."""

    entries: tuple[Entry, ...]
    # For each module whose own code is watched, the functions in it that may run on Argand's kernels.
    calls: dict[str, tuple[str, ...]]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __repr__(self) -> str:
        groups: dict[tuple[str, str, str], list[str]] = {}
        for entry in sorted(self.entries, key=lambda entry: not entry.swapped):
            groups.setdefault((entry.class_name, "yes" if entry.swapped else "no", entry.reason), []).append(entry.name)
        rows = [("Layers", "Class", "Swapped", "Reason"), *((_listed(names), *key) for key, names in groups.items())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _adapter_status(module: nn.Module) -> tuple[bool, str]:
    proof = vars(module).get("_argand_proof")
    if proof is None:
        return False, "was made after accelerate"
    if proof.version != forward_version(original_class(module)):
        return False, "has a forward that was patched after accelerate"
    if not is_intact(module, proof.family, []):
        return False, "has a child with a hook, in another mode, or that was replaced after accelerate"
    modes = "" if len(proof.terms) == 2 else " in training" if True in proof.terms else " in evaluation"
    return True, f"has an adapter that passed the probe{modes}"


def _layer_status(module: nn.Module, base: type) -> tuple[bool, str]:
    if layers.is_ours(module):
        return True, f"runs as argand.torch.nn.{base.__name__}"
    if layers.is_real(module):
        return False, "has real parameters"
    otherwise = "has not been accelerated" if layers.is_complex(module) else "has nothing to gain in this model"
    return False, layers.obstacle(module, base) or otherwise


def _status(module: nn.Module, calls: tuple[str, ...], is_in_adapter: bool) -> tuple[bool, str] | None:
    """None for a mere container."""
    if is_adapted(module):
        return _adapter_status(module)
    if reason := vars(module).get("_argand_reason"):
        return False, reason
    if calls:
        return True, f"has its calls routed: {', '.join(calls)}"
    if is_in_adapter and not layers.is_ours(module):
        return False, "is part of a layer that has an adapter"
    if adapter_for(original_class(module)):
        return False, "has not been accelerated"
    if base := layers.base_of(module):
        return _layer_status(module, base)
    if original_class(module).__module__.startswith("argand."):
        return True, "is one of Argand's layers"
    if layers.has_other_formula(module):
        return False, "has another formula or other random numbers in Argand"
    is_container = bool(module._modules) and not module._parameters
    return None if is_container else (False, "has no adapter")


def report(model: nn.Module) -> Report:
    """What runs on Argand's kernels in `model` as it is now, what does not, and why."""
    require_module("report", model)
    calls = interception.summary(model)
    parts = {part for module in model.modules() if is_adapted(module) for part in module.modules()}
    statuses = ((name, x, _status(x, calls.get(name, ()), x in parts)) for name, x in model.named_modules())
    entries = (Entry(name, original_class(x).__name__, *status) for name, x, status in statuses if status)
    return Report(tuple(entries), calls)
