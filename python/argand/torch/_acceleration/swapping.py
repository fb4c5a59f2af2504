"""Changes the class and the attributes of a module in place, and changes them back.

The module stays the same object, so optimizers, hooks and whatever else refers to it stay valid.
"""

import copyreg
from collections.abc import Callable
from functools import cache, update_wrapper
from types import BuiltinFunctionType, FunctionType, new_class
from typing import Any, ClassVar, SupportsIndex, TypeAlias

from torch import nn
from torch.nn.utils import parametrize

# Either a function that returns new methods for a class, or a layer to put between a subclass and its base.
Factory: TypeAlias = Callable[[Any], dict[str, Any]] | type[nn.Module]

# This attribute of a module maps the names of overridden attributes to their old values, with ... for an absent one.
_OVERRIDDEN = "_argand_overridden"


class Swapped(nn.Module):
    """The first base of each class that `swap` makes. The second is the class that the module had."""

    _argand_origin: ClassVar[tuple[type[nn.Module], Factory]]

    def __init_subclass__(cls) -> None:
        """Hides the class from bases that keep a register of their subclasses."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Pickle finds classes by name, and the name is the original's. So the class is made again on loading."""
        reduced = super().__reduce_ex__(2)
        function, arguments, *rest = reduced
        if function is copyreg.__newobj__:  # type: ignore[attr-defined,unused-ignore]
            return _new, (*self._argand_origin, *arguments[1:]), *rest
        # A class that pickles itself in its own way comes back as it was before the swap.
        function, *arguments = (self._argand_origin[0] if x is type(self) else x for x in (function, *arguments))
        return function, tuple(arguments), *rest


def _new(original: type[nn.Module], factory: Factory, *arguments: Any) -> nn.Module:
    made = made_class(original, factory)
    return made.__new__(made, *arguments)


def _disguised(method: Any, original: Any) -> Any:
    """Gives a method the signature of the one that it overrides, from which export and fx name the inputs."""
    if not isinstance(method, FunctionType) or not isinstance(original, FunctionType):
        return method
    # Dynamo allows each code object only a few compilations, so classes must not share one.
    method.__code__ = method.__code__.replace()
    return update_wrapper(method, original, updated=())


def _with_globals_of(original: Any, method: Any) -> Any:
    """fx can trace a `sqrt` that was imported from `math` only if it finds it among the globals of `forward`."""
    scope = getattr(original, "__globals__", {})
    if not any(type(x) is BuiltinFunctionType and x.__module__ == "math" for x in scope.values()):
        return method

    def forward(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return method(self, *args, **kwargs)

    return FunctionType(forward.__code__, scope, closure=forward.__closure__)


def _make_class(original: Any, factory: Any) -> type[nn.Module]:
    is_layer = isinstance(factory, type)
    methods = {} if is_layer else factory(original)
    if isinstance(forward := methods.get("forward"), FunctionType):
        shown = _with_globals_of(original.forward, forward)
        methods = {name: shown if method is forward else method for name, method in methods.items()}
    namespace = {name: _disguised(method, getattr(original, name, None)) for name, method in methods.items()}
    namespace |= {name: getattr(original, name) for name in ("__module__", "__qualname__", "__doc__")}
    namespace["_argand_origin"] = original, factory
    bases = (Swapped, original, factory) if is_layer else (Swapped, original)
    return new_class(original.__name__, bases, exec_body=lambda body: body.update(namespace))


made_class: Callable[[Any, Any], type[nn.Module]] = cache(_make_class)


def class_of(module: nn.Module) -> type[nn.Module]:
    """The module's class, but for its parametrizations."""
    kind: type[nn.Module] = parametrize.type_before_parametrizations(module)
    return kind


def set_class(module: nn.Module, kind: type[nn.Module]) -> None:
    if parametrize.is_parametrized(module):
        # The parametrized tensors are properties of a class that PyTorch has made, and that copies of the layer share.
        made = type(module)
        kind = new_class(made.__name__, (kind,), exec_body=lambda body: body.update(vars(made)))
    module.__class__ = kind


def swapped_by(module: nn.Module) -> Factory | None:
    return module._argand_origin[1] if isinstance(module, Swapped) else None


def original_class(module: nn.Module) -> type[nn.Module]:
    """The class that the module had before `swap`, but for its parametrizations."""
    return module._argand_origin[0] if isinstance(module, Swapped) else class_of(module)


def swap(module: nn.Module, factory: Factory) -> None:
    """Gives the module a subclass of its original class, with the same name and the methods `factory(original)`.

    The factory is pickled with the module, and must make new functions at each call.
    """
    set_class(module, made_class(original_class(module), factory))


def unswap(module: nn.Module) -> None:
    if isinstance(module, Swapped):
        set_class(module, original_class(module))


def overridden(module: nn.Module) -> dict[str, Any]:
    """The old values of the attributes that `override` has set."""
    found: dict[str, Any] = vars(module).get(_OVERRIDDEN, {})
    return found


def override(module: nn.Module, name: str, value: Any) -> None:
    """Sets an attribute until `revert`."""
    # A new dictionary, since shallow copies of the module share the old one.
    vars(module)[_OVERRIDDEN] = {name: vars(module).get(name, ...)} | overridden(module)
    vars(module)[name] = value


def replace_class(module: nn.Module, kind: type[nn.Module]) -> None:
    """Gives the module a class that is written out, until `revert`."""
    override(module, "_argand_class", class_of(module))
    set_class(module, kind)


def revert(module: nn.Module) -> None:
    """Undoes `swap`, `replace_class` and `override` for one module."""
    unswap(module)
    attributes = vars(module)
    if "_argand_class" in attributes:
        set_class(module, attributes["_argand_class"])
    for name, value in attributes.pop(_OVERRIDDEN, {}).items():
        if value is ...:
            attributes.pop(name, None)
        else:
            attributes[name] = value
