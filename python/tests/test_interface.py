"""The docs' examples, the signatures, and what the build generates from the table of functions."""

import ast
import inspect
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import argand.torch.functional as AF
from argand import _core
from argand.torch import accelerate, nn
from differential.table import ACTIVATIONS

pytestmark = pytest.mark.filterwarnings("ignore:.*Complex.*experimental")

ROOT = Path(__file__).parents[2]
GENERATED = ("_core.pyi", *(f"torch/{folder}/_generated.py" for folder in ("_operators", "functional", "nn")))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/accelerate.md", "docs/mixed-precision.md"])
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_the_stub_has_the_options_of_every_function():
    stub = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
    stubbed = {node.name: node.args.posonlyargs for node in stub.body if isinstance(node, ast.FunctionDef)}
    for function in _core.functions():
        options = [p["name"] for p in function["parameters"] if not p["is_operand"] and p["kind"] != "generator"]
        assert [argument.arg for argument in stubbed[function["name"]] if argument.annotation] == options


def test_every_public_function_is_there_with_annotations_and_can_be_pickled():
    names = {function["name"] for function in _core.functions() if function["is_public"]}
    assert names - set(AF.__all__) == {"dense", *(f"max_pool{axes}d_with_indices" for axes in (1, 2, 3))}
    assert set(AF.__all__) <= names
    for name in AF.__all__:
        function = getattr(AF, name)
        assert function.__annotations__.keys() == {*inspect.signature(function).parameters, "return"}, name
        assert pickle.loads(pickle.dumps(function)) is function


def test_generated_signatures():
    def shown(function):
        signature = inspect.signature(function)
        bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
        return str(inspect.Signature(bare))

    geometry = "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1"
    assert shown(AF.conv2d) == f"({geometry}, *, padding_mode='zeros', accuracy=None)"
    assert shown(AF.rfft) == "(input, n=None, dim=-1, norm=None)"
    assert shown(AF.index_add) == "(input, dim, index, source, *, alpha=1)"
    assert shown(AF.lp_pool1d) == "(input, norm_type, kernel_size, stride=None, ceil_mode=False)"
    assert shown(AF.gelu) == "(input, approximate='none')"
    assert shown(AF.cleaky_relu) == shown(AF.leaky_relu).replace(", inplace=False", "")
    assert shown(nn.CSoftplus) == "(beta=1.0, threshold=20.0)"
    assert (repr(nn.CSoftplus(2)), repr(nn.CGELU())) == (
        "CSoftplus(beta=2, threshold=20.0)",
        "CGELU(approximate='none')",
    )


@pytest.mark.parametrize("name", [name for name in ACTIVATIONS if name != "modrelu"])
def test_an_activation_has_its_layer(name):
    entry, function = ACTIVATIONS[name], getattr(AF, name)
    assert entry["layer"] in nn.__all__
    kind, theirs = getattr(nn, entry["layer"]), getattr(torch.nn, entry["layer"], None)
    options = {
        p["name"]: 0.75 if p["kind"] == "real" else p["choices"][-1]
        for p in entry["parameters"]
        if p["kind"] in ("real", "choice")
    }
    layer, x = (
        pickle.loads(pickle.dumps(kind(**options))),
        torch.randn(3, 4, dtype=torch.float32 if entry["domain"] == "real" else torch.complex64),
    )
    assert torch.equal(layer(x), function(x, *layer.parameters(), **options))
    assert layer.__doc__ and function.__doc__
    if theirs is None or entry["domain"] == "part_by_part":
        return
    assert isinstance(layer, theirs)
    if "inplace" in inspect.signature(theirs).parameters:
        y = x.clone()
        assert kind(**options, inplace=True)(y) is y and torch.equal(y, layer(x))
    model = accelerate(torch.nn.Sequential(torch.nn.Linear(1, 1, dtype=torch.cfloat), theirs()))
    assert type(model[1]) is (theirs if entry["domain"] == "real" else kind)


def test_a_saved_model_finds_its_activations():
    assert pickle.loads(b"cargand.torch.nn._activation\nCReLU\n.") is nn.CReLU


def test_the_generator_reads_the_new_extension_and_not_an_installed_one(tmp_path, monkeypatch):
    built = Path(_core.__file__)
    (tmp_path / built.name).symlink_to(built)
    # A wheel's extension looks for its libraries beside the link.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(built.parents[1] / "argand.libs"), prepend=":")
    for script in (ROOT / "python/argand").glob("torch/*/*.py"):
        link = tmp_path / script.relative_to(ROOT / "python/argand")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(script)
    # An editable install answers an import by name before the path is searched, as this entry does.
    program = "import runpy, sys; sys.modules['argand._core'] = sys; runpy.run_path(sys.argv.pop(1), None, '__main__')"
    subprocess.run([sys.executable, "-c", program, ROOT / "python/generate.py", tmp_path / built.name], check=True)
    for name in GENERATED:
        assert (tmp_path / name).read_text() == (built.parent / name).read_text()


def test_the_gpu_bundle_has_the_generated_files_and_no_test_that_needs_the_sources(tmp_path):
    runpy.run_path(str(ROOT / "tests/bundle/pack.py"))["copy_python_sources"](Path(_core.__file__).parent, tmp_path)
    for name in GENERATED:
        assert (tmp_path / "python/argand" / name).is_file()
    assert [test.name for test in tmp_path.rglob("test_*.py") if "Path(__file__)" in test.read_text()] == []
    at_hand = {"argand", "numpy", "pytest", "torch", *sys.stdlib_module_names}
    at_hand |= {path.stem for path in (tmp_path / "python/tests").iterdir()}
    for test in (tmp_path / "python/tests").rglob("*.py"):
        assert set(re.findall(r"^(?:from|import) (\w+)", test.read_text(), re.MULTILINE)) <= at_hand, test.name


def test_signatures_begin_as_pytorchs_do():
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]

    written_in_python = [name for name in AF.__all__ if inspect.isfunction(getattr(F, name, None))]
    # Our unfold is Tensor.unfold, which has only its name in common with the function.
    comparable = [name for name in written_in_python if positional(getattr(F, name)) and name != "unfold"]
    assert len(comparable) > 25
    for name in comparable:
        assert positional(getattr(AF, name)) == positional(getattr(F, name)), name
