"""Installs the committed tree in each of three ways, in clean environments outside it, and runs the README's example.

A folder and Git are installed for this Python, and the one wheel for two others. The environments see the PyTorch of
`dev`'s own through a .pth file, which spares four downloads of some gigabytes.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# `dev` keeps these environments beside the one that runs this script.
WHEEL_USERS = [Path(sys.prefix).with_name(name) for name in ("oldest", "newest")]

# Runs after the example, in its process.
CHECKS = """
import platform
import sys
from importlib import metadata
from pathlib import Path

import argand

package = Path(argand.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
assert "def conv1d(stride" in (package / "_core.pyi").read_text()
mapped = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
assert sum(path.name.startswith("libgomp") for path in mapped) == 1
libraries = [path for path in mapped if path.name.startswith(("libhwy", "libfmt", "libdnnl"))]
if sys.argv[1] == "wheel":
    assert all(path.is_relative_to(sys.prefix) for path in libraries), libraries
    installed = metadata.distribution("argand")
    assert "Tag: cp312-abi3-" in installed.read_text("WHEEL") and package / "_core.abi3.so" in mapped
    licences = installed.metadata.get_all("License-File")
    assert all(installed.read_text(f"licenses/{name}") for name in licences)
    assert {"fmtlib", "highway", "nanobind", "robin-map"} <= {Path(name).parent.name for name in licences}, licences
print(f"{sys.argv[1]}: argand {argand.__version__} works on {platform.python_version()}, PyTorch {torch.__version__}")
"""


def call(*command: str | Path, cwd: Path) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def environment(folder: Path, lender: Path) -> Path:
    """A new environment with the lender's Python and packages, which include pip."""
    call(lender / "bin/python", "-m", "venv", "--without-pip", folder, cwd=folder.parent)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "pytorch.pth").write_text(f"{lender / packages.relative_to(folder)}\n")
    return folder / "bin/python"


def share_objects_with_the_presets(scratch: Path) -> None:
    """The same compiler, flags and relative paths, so that ccache has the library's objects."""
    options = ["-DARGAND_UNITY_BUILD=ON"]
    if shutil.which("ccache"):
        options += [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("CXX", "CUDA")]
    if os.environ.get("CI"):
        options.append("-DARGAND_WARNINGS_AS_ERRORS=ON")
    os.environ.setdefault("CXX", "c++")
    os.environ.update(
        CMAKE_ARGS=" ".join(options),
        SKBUILD_BUILD_DIR="build/pip",
        TMPDIR=str(scratch),
        CCACHE_BASEDIR=str(scratch),
        CCACHE_NOHASHDIR="1",
    )


def build_wheel(source: Path) -> Path:
    call(source / "dev", "wheel", cwd=source)
    (wheel,) = (source / "wheelhouse").glob("*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.0f} MB", flush=True)
    return wheel


def check(way: str, scratch: Path) -> None:
    source = scratch / "source"
    call("git", "clone", "--quiet", ROOT, source, cwd=scratch)
    example = re.findall(r"```python\n(.*?)```", (source / "README.md").read_text(), re.DOTALL)[0]
    target = build_wheel(source) if way == "wheel" else {"folder": ".", "git": f"git+{source.as_uri()}"}[way]
    lenders = WHEEL_USERS if way == "wheel" else [Path(sys.prefix)]
    pythons = [environment(scratch / f"{way}-{lender.name}", lender) for lender in lenders]
    for python in pythons:
        call(python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", target, cwd=source)
    shutil.rmtree(source)
    for python in pythons:
        call(python, "-I", "-c", example + CHECKS, way, cwd=scratch)


def main() -> None:
    os.environ.pop("PYTHONPATH", None)
    os.environ["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        share_objects_with_the_presets(Path(folder))
        for way in sys.argv[1:] or ("folder", "wheel", "git"):
            check(way, Path(folder))


if __name__ == "__main__":
    main()
