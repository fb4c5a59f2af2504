"""The operators' signatures, and calls as values that go to and from their arguments."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ... import _core

FUNCTIONS: dict[str, dict[str, Any]] = {function["name"]: function for function in _core.functions()}
KINDS = {key: tuple(parameter["kind"] for parameter in function["parameters"]) for key, function in FUNCTIONS.items()}
# The others return a list.
GIVES_ONE_TENSOR = {
    key: function["result_count"] == 1 and not any(parameter["is_written"] for parameter in function["parameters"])
    for key, function in FUNCTIONS.items()
}
# An overload such as `max_dim` has the name `max` in messages.
NAMES: dict[str, str] = {key: function["function"] for key, function in FUNCTIONS.items()}

# A schema has no unions, so a parameter of two types takes two arguments.
_DECLARATIONS = {
    "tensor": "Tensor? {name}",
    "tensor_or_number": "Tensor? {name}, Scalar? {name}_number",
    "number": "Scalar {name}",
    "tensors": "Tensor?[] {name}",
    "generator": "Tensor? seed",
    "flag": "bool{optional} {name}",
    "integer": "SymInt{optional} {name}",
    "real": "float{optional} {name}",
    "integers": "SymInt[] {name}",
    "reals": "float[] {name}",
    "choice": "str{optional} {name}",
    "text": "str {name}",
    "padding": "SymInt[] {name}, str? {name}_rule",
}


def schemas(key: str) -> tuple[str, str, str]:
    """Those of the function's operator, of its `_forward` and of its `_backward`."""
    declared = [
        _DECLARATIONS[parameter["kind"]].format(name=parameter["name"], optional="?" * parameter["is_optional"])
        for parameter in FUNCTIONS[key]["parameters"]
    ]
    shared = ", ".join([*declared, "str? autocast"])
    gradient = "Tensor[] saved, bool recompute, Tensor?[] cotangents, bool[] needs_gradient, bool[] wanted"
    return (
        f"{key}({shared}) -> {'Tensor' if GIVES_ONE_TENSOR[key] else 'Tensor[]'}",
        f"{key}_forward({shared}, bool[] needs_gradient) -> Tensor[]",
        f"{key}_backward({shared}, {gradient}) -> Tensor[]",
    )


def overload(name: str) -> Any:
    return getattr(torch.ops.argand, name).default


# The key of a function in the table, and all its options. Every call makes one, and a class would be slower to make.
Operation: TypeAlias = tuple[str, tuple[Any, ...]]


def name_of(operation: Operation) -> str:
    return NAMES[operation[0]]


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, Sequence) else [value]


def _padding_arguments(padding: Any) -> list[Any]:
    if isinstance(padding, str):
        return [[], padding]
    return [[end for axis in _listed(padding) for end in (axis if isinstance(axis, Sequence) else (axis, axis))], None]


def arguments_for(key: str, operands: Sequence[Any], options: Sequence[Any], autocast: str | None) -> list[Any]:
    """Brings each option into the one form that the schema allows. Dynamo traces this."""
    arguments: list[Any] = []
    kinds, operands, options = KINDS[key], list(operands), list(options)
    for kind in kinds:
        if kind in ("tensor", "number", "generator"):
            arguments.append(operands.pop(0))
        elif kind == "tensor_or_number":
            x = operands.pop(0)
            arguments += [None, x] if isinstance(x, (numbers.Number, torch.SymInt, torch.SymFloat)) else [x, None]
        elif kind == "tensors":
            count = len(operands) - (kinds[-1] == "generator")
            arguments.append(operands[:count])
            operands = operands[count:]
        elif kind == "padding":
            arguments += _padding_arguments(options.pop(0))
        else:
            arguments.append(_listed(options.pop(0)) if kind in ("integers", "reals") else options.pop(0))
    return [*arguments, autocast]


class Call(NamedTuple):
    """An operand is a tensor, a number or None. A function that draws random numbers has its seed as the last."""

    key: str
    operands: Sequence[Any]
    options: Sequence[Any]
    autocast: str | None

    @staticmethod
    def from_arguments(key: str, arguments: Sequence[Any]) -> "Call":
        given, operands, options = iter(arguments), [], []
        for kind in KINDS[key]:
            value = next(given)
            if kind in ("tensor", "number", "generator"):
                operands.append(value)
            elif kind == "tensor_or_number":
                number = next(given)
                operands.append(number if value is None else value)
            elif kind == "tensors":
                operands += value
            elif kind == "padding":
                options.append(next(given) or list(zip(value[::2], value[1::2], strict=True)))
            else:
                options.append(value)
        return Call(key, operands, options, next(given))

    def arguments(self) -> list[Any]:
        return arguments_for(*self)

    def on(self, operands: Sequence[Any]) -> "Call":
        return Call(self.key, operands, self.options, self.autocast)

    def returned(self, results: Sequence[Tensor]) -> Tensor | list[Tensor]:
        """The results as the function's operator returns them."""
        return results[0] if GIVES_ONE_TENSOR[self.key] else list(results)


class Gradient(NamedTuple):
    """A vector-Jacobian product of any order, as `differentiate` in extension/derivatives.hpp describes it.

    `saved` has the results that the gradient reads and then the residuals, from a `_forward` with the same
    `needs_gradient`. Operands that the gradient does not read then matter only by their layouts. Without `saved`, the
    function is computed again where that is needed.
    """

    call: Call
    saved: Sequence[Tensor] | None
    cotangents: Sequence[Tensor | None]
    needs_gradient: Sequence[bool]
    wanted: Sequence[bool]

    @staticmethod
    def from_arguments(key: str, arguments: Sequence[Any]) -> "Gradient":
        saved, recompute, *others = arguments[-5:]
        return Gradient(Call.from_arguments(key, arguments), None if recompute else saved, *others)

    def arguments(self) -> list[Any]:
        lists = map(list, (self.cotangents, self.needs_gradient, self.wanted))
        return [*self.call.arguments(), list(self.saved or ()), self.saved is None, *lists]

    def variables(self) -> list[Any]:
        return [*self.call.operands, *self.cotangents]

    def on(self, variables: Sequence[Any]) -> "Gradient":
        count = len(self.call.operands)
        return self._replace(call=self.call.on(variables[:count]), cotangents=variables[count:])

    def targets(self) -> list[Any]:
        """The variables whose gradients the operator returns."""
        return [x for x, is_wanted in zip(self.variables(), self.wanted, strict=False) if is_wanted]

    def dispatch(self) -> list[Tensor]:
        gradients: list[Tensor] = overload(f"{self.call.key}_backward")(*self.arguments())
        return gradients
