"""Writes the parts of the package that follow from the library's table of functions. The build runs it.

- `_core.pyi` is the extension's stub.
- `torch/_operators/_generated.py` has a function for each entry, which takes its options.
- `torch/functional/_generated.py` has each public function for which that folder has no wrapper written by hand.
- `torch/nn/_generated.py` has the layer of each activation, with the same exception.

It does not import PyTorch, which need not be installed where a wheel is built.
"""

import argparse
import ast
import importlib.util
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any, NotRequired, TypedDict

from nanobind.stubgen import StubGen


class Parameter(TypedDict):
    name: str
    kind: str
    is_operand: bool
    is_optional: bool
    choices: list[str]
    default: NotRequired[Any]


class Function(TypedDict):
    name: str
    is_public: bool
    parameters: list[Parameter]
    result_count: int
    summary: str
    # Only an activation has these.
    domain: NotRequired[str]
    layer: NotRequired[str]


# PyTorch reaches these through `linear` and `return_indices`.
OMITTED = re.compile(r"dense|max_pool\dd_with_indices")
# PyTorch either lacks these options or takes them only by name, as it does a factor such as `alpha`.
KEYWORD_ONLY = {"accuracy", "include_self", "padding_mode"}
# The element-wise activations of torch.nn. Those in the first set have the option `inplace`, as do their functions.
WITH_INPLACE = {"CELU", "ELU", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU", "Mish"}
WITH_INPLACE |= {"RReLU", "ReLU", "ReLU6", "SELU", "SiLU", "Threshold"}
IN_PYTORCH = WITH_INPLACE | {"GELU", "Hardshrink", "LogSigmoid", "PReLU", "Sigmoid", "Softplus", "Softshrink"}
IN_PYTORCH |= {"Softsign", "Tanh", "Tanhshrink"}

ANNOTATIONS = {
    "tensor": "Tensor",
    "tensor_or_number": "Value",
    "number": "Number",
    "tensors": "Sequence[Tensor]",
    "flag": "bool",
    "integer": "int",
    "real": "float",
    "integers": "int | Sequence[int]",
    "reals": "float | Sequence[float]",
    "choice": "str",
    "text": "str",
    "padding": "int | Sequence[int] | str | Sequence[tuple[int, int]]",
}
DOMAINS = {
    "real": "`{name}`, for real values only.",
    "holomorphic": "The holomorphic `{name}`.",
    "part_by_part": "`{real_name}` of each part.",
    "modulus_or_phase": "`{name}`, which keeps the phase of what it lets through.",
}
NOTICE = "Generated from the library's table of functions."

OPERATORS_HEAD = f'''"""Each function takes the options of an operation. {NOTICE}"""

from collections.abc import Sequence

from .schema import Operation
'''
FUNCTIONAL_HEAD = f'''"""The functions that only forward their arguments. {NOTICE}"""

from collections.abc import Sequence

from torch import Tensor

from .. import _operators
from .._bridge import run
from ._arguments import Number, Value, run_unary
'''
NN_HEAD = f'''"""The layers of the activations. {NOTICE}"""

from torch import Tensor, nn

from .. import functional
'''


def default_of(parameter: Parameter) -> object:
    """PyTorch's form of the default: None for an empty list, and one number for all the axes."""
    default = parameter["default"]
    if isinstance(default, list):
        return tuple(default) if len(set(default)) > 1 else default[0] if default else None
    return None if none_means_default(parameter) else default


def none_means_default(parameter: Parameter) -> bool:
    """PyTorch's Fourier transforms take None for their usual norm."""
    return parameter["name"] == "norm" and parameter["kind"] == "choice"


def declaration(parameter: Parameter) -> str:
    has_default = "default" in parameter
    takes_none = parameter["is_optional"] or (has_default and default_of(parameter) is None)
    text = f"{parameter['name']}: {ANNOTATIONS[parameter['kind']]}{' | None' if takes_none else ''}"
    return f"{text} = {default_of(parameter)!r}" if has_default else text


def is_keyword_only(parameter: Parameter) -> bool:
    return parameter["name"] in KEYWORD_ONLY or parameter["kind"] == "number"


def has_namesake(function: Function) -> bool:
    """Whether torch.nn has this very activation. A part-by-part one may only share a name with another."""
    return function.get("layer") in IN_PYTORCH and function["domain"] != "part_by_part"


def has_inplace(function: Function) -> bool:
    return has_namesake(function) and function["layer"] in WITH_INPLACE


def summary_of(function: Function) -> str:
    name = function["name"]
    real_name = re.sub("^(c|split_)", "", name)
    summary = function["summary"] or DOMAINS.get(function.get("domain", ""), "").format(name=name, real_name=real_name)
    if any(parameter["kind"] == "padding" for parameter in function["parameters"]):
        summary += ' The padding may also be "causal", or (before, after) for each axis.'
    return summary


def options_of(function: Function) -> list[Parameter]:
    """A generator is none, since its seed is the last operand."""
    return [p for p in function["parameters"] if not p["is_operand"] and p["kind"] != "generator"]


def operation(function: Function) -> str:
    name, options = function["name"], options_of(function)
    signature = [declaration(parameter) for parameter in options]
    values = "".join(f"{passed(parameter)}, " for parameter in options)
    return f"def {name}({', '.join(signature)}) -> Operation:\n    return {name!r}, ({values})"


def passed(parameter: Parameter) -> str:
    given = parameter["name"]
    if none_means_default(parameter):
        return f"{parameter['default']!r} if {given} is None else {given}"
    return given


def wrapper(function: Function) -> str:
    name, parameters = function["name"], function["parameters"]
    if function["result_count"] != 1 or any(parameter["kind"] in ("text", "generator") for parameter in parameters):
        sys.exit(f"{name} needs a wrapper in argand/torch/functional, for its dtype, device, seed or several results")
    signature = [declaration(parameter) for parameter in parameters if not is_keyword_only(parameter)]
    if has_inplace(function):
        signature.append("inplace: bool = False")
    if by_name := [declaration(parameter) for parameter in parameters if is_keyword_only(parameter)]:
        signature += ["*", *by_name]

    options = ", ".join(parameter["name"] for parameter in options_of(function))
    operands = ", ".join("*" * (p["kind"] == "tensors") + p["name"] for p in parameters if p["is_operand"])
    arguments = f"_operators.{name}({options}), {operands}"
    lines = [f"def {name}({', '.join(signature)}) -> Tensor:"]
    if summary := summary_of(function):
        lines.append(f'    """{summary}"""')
    lines.append(
        f"    return run_unary({arguments}, inplace)" if has_inplace(function) else f"    return run({arguments})"
    )
    return "\n".join(lines)


def layer(function: Function) -> str:
    """A layer with a namesake in torch.nn derives from it, and so has its constructor and its attributes."""
    name, parameters = function["layer"], function["parameters"][1:]
    attributes = [parameter["name"] for parameter in parameters]
    arguments = ["input", *(f"self.{attribute}" for attribute in attributes + ["inplace"] * has_inplace(function))]
    result, summary = f"functional.{function['name']}({', '.join(arguments)})", summary_of(function)
    blocks = []
    if not has_namesake(function):
        if any(parameter["is_operand"] for parameter in parameters):
            sys.exit(f"{name} has weights, and so needs a class in argand/torch/nn")
        if parameters:
            blocks.append(
                [
                    f"def __init__(self, {', '.join(map(declaration, parameters))}) -> None:",
                    "    super().__init__()",
                    *(f"    self.{attribute} = {attribute}" for attribute in attributes),
                ]
            )
            shown = ", ".join(f"{p['name']}={{self.{p['name']}{'!r' * (p['kind'] == 'choice')}}}" for p in parameters)
            blocks.append(["def extra_repr(self) -> str:", f'    return f"{shown}"'])
    elif function["domain"] == "real":
        blocks.append(["_is_real_only = True"])
    else:
        sys.exit(f"{name} must leave real input to PyTorch, and so needs a class in argand/torch/nn")
    blocks.append(["def forward(self, input: Tensor) -> Tensor:", f"    return {result}"])
    body = "\n\n".join("\n".join(f"    {line}" for line in block) for block in [[f'"""{summary}"""'], *blocks])
    return f"class {name}(nn.{name if has_namesake(function) else 'Module'}):\n{body}"


def stub(core: ModuleType, functions: Iterable[Function]) -> str:
    """nanobind sees only `*args` in the table's functions, so their signatures are filled in."""
    generator = StubGen(core)
    generator.put(core)
    text: str = generator.get()
    for function in functions:
        options = [declaration(parameter) for parameter in options_of(function)]
        signature = ", ".join([*options, "/"] if options else [])
        text = text.replace(f"def {function['name']}(*args)", f"def {function['name']}({signature})")
    return text


def written_by_hand(folder: Path) -> set[str]:
    trees = (ast.parse(path.read_text()) for path in folder.glob("*.py") if path.name != "_generated.py")
    return {node.name for tree in trees for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def write_module(folder: Path, head: str, definitions: dict[str, str]) -> None:
    parts = [f"{head}\n__all__ = {sorted(definitions)}", *definitions.values()]
    (folder / "_generated.py").write_text("\n\n\n".join(parts) + "\n")


def load(extension: Path) -> ModuleType:
    """Loads this very file. An import by name would prefer an earlier editable install to anything on the path."""
    spec = importlib.util.spec_from_file_location("argand._core", extension)
    if spec is None or spec.loader is None:
        sys.exit(f"{extension} is not an extension module")
    core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    return core


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extension", type=Path, help="the built extension, in the package's folder")
    extension = parser.parse_args().extension
    core, package = load(extension), extension.parent
    functions: list[Function] = core.functions()
    (package / "_core.pyi").write_text(stub(core, functions))
    write_module(package / "torch/_operators", OPERATORS_HEAD, {f["name"]: operation(f) for f in functions})

    public = [function for function in functions if function["is_public"] and not OMITTED.fullmatch(function["name"])]
    functional, nn = package / "torch/functional", package / "torch/nn"
    taken = written_by_hand(functional) | written_by_hand(nn)
    write_module(functional, FUNCTIONAL_HEAD, {f["name"]: wrapper(f) for f in public if f["name"] not in taken})
    write_module(nn, NN_HEAD, {f["layer"]: layer(f) for f in public if "layer" in f and f["layer"] not in taken})


if __name__ == "__main__":
    main()
