"""Installs the committed tree in each of three ways, in clean environments outside it, and runs the README's example.

The environments see this one's PyTorch through a .pth file, which spares three downloads of some gigabytes.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Runs after the example, in its process.
CHECKS = """
import sys
from pathlib import Path

import argand

package = Path(argand.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
assert "def conv1d(stride" in (package / "_core.pyi").read_text()
mapped = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
assert sum(path.name.startswith("libgomp") for path in mapped) == 1
libraries = [path for path in mapped if path.name.startswith(("libhwy", "libfmt", "libdnnl"))]
assert sys.argv[1] != "wheel" or all(path.is_relative_to(sys.prefix) for path in libraries), libraries
print(f"{sys.argv[1]}: argand {argand.__version__} works")
"""


def call(*command: str | Path, cwd: Path) -> None:
    subprocess.run(command, cwd=cwd, check=True)


def environment(folder: Path) -> Path:
    venv.create(folder, with_pip=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    (packages / "pytorch.pth").write_text(sysconfig.get_path("purelib") + "\n")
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


def build_wheel(source: Path, scratch: Path) -> Path:
    """As docs/python.md does it: from the source distribution, and with the shared libraries added."""
    python = environment(scratch / "tools")
    call(python, "-m", "pip", "install", "--quiet", "--ignore-installed", "build", "auditwheel", "patchelf", cwd=source)
    call(python, "-m", "build", "--quiet", "--outdir", "dist", cwd=source)
    os.environ["PATH"] += os.pathsep + str(python.parent)
    (plain,) = (source / "dist").glob("*.whl")
    call(python, "-m", "auditwheel", "repair", "--exclude", "libgomp.so.1", plain, cwd=source)
    (repaired,) = (source / "wheelhouse").glob("*.whl")
    print(f"{repaired.name}: {repaired.stat().st_size / 1e6:.0f} MB", flush=True)
    return repaired.rename(scratch / repaired.name)


def check(way: str, scratch: Path) -> None:
    source = scratch / "source"
    call("git", "clone", "--quiet", ROOT, source, cwd=scratch)
    example = re.findall(r"```python\n(.*?)```", (source / "README.md").read_text(), re.DOTALL)[0]
    target = build_wheel(source, scratch) if way == "wheel" else {"folder": ".", "git": f"git+{source.as_uri()}"}[way]
    python = environment(scratch / way)
    call(python, "-m", "pip", "install", "--quiet", target, cwd=source)
    shutil.rmtree(source)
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
