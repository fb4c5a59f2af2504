"""Adds to a wheel the licence of everything of other people's that is in it. `./dev wheel` runs it after auditwheel.

There is no list of components to keep up. The shared libraries are those in the wheel, and Ninja knows the headers,
sources and static libraries that went into the extension. Each of these files is traced to the package that installed
it on this machine, and that package's licence is copied.
"""

import argparse
import base64
import hashlib
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import Distribution
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Debian's source packages of the C library, the kernel and the compilers, which ask nothing of a program built on them.
TOOLCHAIN = re.compile(r"glibc|linux|gcc-\d+|llvm-toolchain-\d+")


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    licence_files: tuple[Path, ...]


def output_of(*command: str | Path, check: bool = True) -> str:
    stderr = None if check else subprocess.DEVNULL
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, stderr=stderr, text=True).stdout


def compiled_in(build: Path) -> set[Path]:
    """What the compiler and the linker read, apart from shared libraries, our own files and Python's interface."""
    names = shlex.split(output_of("ninja", "-C", build, "-t", "inputs", "argand_extension"))
    names += re.findall(r"^ +(.+)", output_of("ninja", "-C", build, "-t", "deps"), re.MULTILINE)
    files = {(build / name).resolve() for name in set(names)}
    ours = (ROOT, build, Path(sysconfig.get_path("include")).resolve())
    return {file for file in files if ".so" not in file.suffixes and not any(map(file.is_relative_to, ours))}


def grafted(wheel: Path, build: Path) -> set[Path]:
    """The originals of the shared libraries that auditwheel has copied, with a hash in their names."""
    (extension,) = wheel.glob("argand/_core*.so")
    loaded = re.findall(r"=> (/.*) \(0x", output_of("ldd", build / "package/argand" / extension.name))
    originals = {file.name: file for file in map(Path.resolve, map(Path, loaded))}
    return {originals[re.sub(r"-[0-9a-f]{8}\.", ".", copy.name, count=1)] for copy in wheel.glob("argand.libs/*")}


@cache
def debian_package(name: str) -> Component:
    source, version = output_of("dpkg-query", "-W", "-f=${source:Package} ${source:Upstream-Version}", name).split()
    notice = Path("/usr/share/doc", name.partition(":")[0], "copyright")
    if not notice.is_file():
        return Component(source, version, ())
    # The notice only points to the text of a common licence.
    common = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", notice.read_text())
    return Component(source, version, (notice, *filter(Path.is_file, map(Path, sorted(set(common))))))


def from_debian(files: Iterable[Path]) -> dict[Path, Component]:
    # A package may still know a file by its name from before /lib became a link to /usr/lib.
    names = {name: file for file in files for name in (str(file), str(file).removeprefix("/usr"))}
    owners = re.findall(r"^(\S+): (.+)", output_of("dpkg-query", "--search", *names, check=False), re.MULTILINE)
    return {names[name]: debian_package(package) for package, name in owners if name in names}


@cache
def python_packages(folder: Path) -> list[tuple[str, Component]]:
    """The packages that are recorded in a folder, each after its list of files and their hashes."""
    packages = []
    for info in (*folder.glob("*.dist-info"), *folder.glob("dist-info/*.dist-info")):
        package = Distribution.at(info)
        texts = filter(Path.is_file, sorted((*info.glob("licenses/**/*"), *info.glob("L[Ii][Cc][Ee][Nn]*"))))
        packages.append((package.read_text("RECORD") or "", Component(package.name, package.version, tuple(texts))))
    return packages


def from_elsewhere(file: Path) -> Component | None:
    # A hash still identifies a file in a CUDA toolkit that was put together from NVIDIA's Python packages.
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).decode().rstrip("=")
    if file.match("tsl/robin_*.h"):
        # nanobind includes this library, whose licence is only in its headers.
        return Component("robin-map", "as in nanobind", (file.with_name("robin_map.h"),))
    for folder in file.parents:
        for record, package in python_packages(folder):
            if f"/{file.name},sha256={digest}," in record:
                return package
        if (folder / "bin/nvcc").exists() and (folder / "EULA.txt").exists():
            return Component("cuda-toolkit", folder.name, (folder / "EULA.txt",))
    return None


def components_of(libraries: set[Path], others: set[Path]) -> set[Component]:
    """Fails unless each file has a licence. The toolchain needs one only where its shared libraries are bundled."""
    debian = from_debian(libraries | others)
    components, unlicensed = set(), []
    for file in sorted(libraries | others):
        if file in debian and file not in libraries and TOOLCHAIN.fullmatch(debian[file].name):
            continue
        component = debian.get(file) or from_elsewhere(file)
        if component and component.licence_files:
            components.add(component)
        else:
            unlicensed.append(str(file))
    if unlicensed:
        raise SystemExit(
            "A wheel must carry the licence of all that it bundles, but no Debian package, Python package or CUDA "
            "toolkit has one for:\n  " + "\n  ".join(unlicensed)
        )
    return components


def text_of(licence: Path) -> bytes:
    text = licence.read_bytes()
    return text[: text.index(b"*/")] + b"*/\n" if licence.suffix == ".h" else text


def add_licences(info: Path, components: set[Component]) -> None:
    """Writes the texts into a wheel's .dist-info folder, and names them in its metadata."""
    texts = {
        f"bundled/{component.name}/{'LICENSE' if file.suffix == '.h' else file.name}": text_of(file)
        for component in components
        for file in component.licence_files
    }
    versions = sorted({f"{component.name} {component.version}\n" for component in components})
    heading = "This wheel has shared libraries of these packages, or was compiled with their headers or code.\n\n"
    texts["bundled/README"] = "".join([heading, *versions]).encode()
    for name, text in texts.items():
        (info / "licenses" / name).parent.mkdir(parents=True, exist_ok=True)
        (info / "licenses" / name).write_bytes(text)
    fields, description = (info / "METADATA").read_bytes().split(b"\n\n", 1)
    added = "".join(f"\nLicense-File: {name}" for name in sorted(texts))
    (info / "METADATA").write_bytes(fields + added.encode() + b"\n\n" + description)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path, help="what auditwheel has made")
    parser.add_argument("build", type=Path, help="the folder in which its extension was built")
    parser.add_argument("destination", type=Path, help="the folder for the finished wheel")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        output_of(sys.executable, "-m", "wheel", "unpack", "--dest", scratch, arguments.wheel)
        (wheel,) = Path(scratch).iterdir()
        (info,) = wheel.glob("*.dist-info")
        add_licences(info, components_of(grafted(wheel, build), compiled_in(build)))
        arguments.destination.mkdir(exist_ok=True)
        output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", arguments.destination, wheel)
    print(arguments.destination / arguments.wheel.name)


if __name__ == "__main__":
    main()
