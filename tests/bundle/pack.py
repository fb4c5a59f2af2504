"""Gathers a build's programs, Python package and libraries, and the scripts, into a folder for a bare machine."""

import argparse
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PROGRAMS = ("argand", "tests/cuda/argand_gpu_tests", "benchmarks/argand_bench_worker")
MOST_BYTES = 40 << 20
# These read other files of the source tree, and run nothing on a GPU.
SOURCE_TESTS = (
    "check_install.py",
    "simulated",
    "test_bundle_adapter.py",
    "test_checkpoints.py",
    "test_interface.py",
    "test_licences.py",
    "test_price_fit.py",
    "test_simulated_device.py",
)
# These need other people's packages, which the machine lacks.
PUBLIC_PACKAGE_TESTS = ("adapters",)
# Glibc, libstdc++ and NVIDIA's libraries are the machine's, which needs them for PyTorch too.
PROVIDED = re.compile(
    r"ld-linux|lib(c|m|mvec|dl|rt|pthread|stdc\+\+)\.so|lib(cuda|cublas|cudnn|cufft|cusolver|cusparse|nv)"
)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(program: Path) -> dict[str, str]:
    """The path of each library that the bundle must carry, by the name that the loader asks for."""
    found = re.findall(r"^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", output_of("ldd", program), re.MULTILINE)
    return {name: path for name, path in found if not PROVIDED.search(name)}


def copy_scripts(bundle: Path) -> None:
    for source, name in ((SOURCE / "tests/bundle/runner", "runner"), (SOURCE / "benchmarks", "benchmarks")):
        (bundle / name).mkdir()
        for script in source.glob("*.py"):
            shutil.copy(script, bundle / name)
    shutil.copy(SOURCE / "tests/bundle/run", bundle)


def copy_python_sources(package: Path, bundle: Path) -> None:
    no_caches = ("__pycache__", "*.so")
    shutil.copytree(package, bundle / "python/argand", ignore=shutil.ignore_patterns(*no_caches))
    left_out = shutil.ignore_patterns(*no_caches, *SOURCE_TESTS, *PUBLIC_PACKAGE_TESTS)
    shutil.copytree(SOURCE / "python/tests", bundle / "python/tests", ignore=left_out)
    # It keeps pytest from using the settings of a folder above the bundle.
    (bundle / "python/tests/pytest.ini").write_text("[pytest]\n")


def copy_binary(built: Path, copy: Path, lib: Path) -> None:
    output_of("strip", "-o", copy, built)
    for library, path in libraries_of(built).items():
        shutil.copyfile(path, lib / library)
    # Only the file's own search path may lead to lib/: in LD_LIBRARY_PATH, PyTorch would get our libgomp.
    if strays := [path for path in libraries_of(copy).values() if Path(path).parent.resolve() != lib]:
        raise SystemExit(f"{copy.name} loads {strays[0]} from outside the bundle; build it with the sm90 preset")


def copy_binaries(build: Path, bundle: Path) -> None:
    (bundle / "lib").mkdir()
    for name in PROGRAMS:
        copy_binary(build / name, bundle / Path(name).name, bundle / "lib")
    # This script runs under the Python that the extension was built for.
    extension = f"argand/_core{sysconfig.get_config_var('EXT_SUFFIX')}"
    copy_binary(build / "package" / extension, bundle / "python" / extension, bundle / "lib")


def commit() -> str:
    try:
        return "commit " + output_of("git", "-C", SOURCE, "describe", "--always", "--dirty").strip()
    except (OSError, subprocess.CalledProcessError):
        return "commit unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder of the sm90 preset")
    build = parser.parse_args().build.resolve()
    bundle = build.with_name("gpu-bundle")
    shutil.rmtree(bundle, ignore_errors=True)
    bundle.mkdir()
    copy_scripts(bundle)
    copy_python_sources(build / "package/argand", bundle)
    copy_binaries(build, bundle)
    (bundle / "commit").write_text(commit() + "\n")
    files = sorted(((path.stat().st_size, path.name) for path in bundle.rglob("*") if path.is_file()), reverse=True)
    size = sum(count for count, _ in files)
    if size >= MOST_BYTES:
        largest = ", ".join(f"{name} {count / 2**20:.1f}" for count, name in files[:6])
        raise SystemExit(f"{bundle} holds {size / 2**20:.1f} MiB, but must stay under {MOST_BYTES >> 20}: {largest}")
    print(f"{bundle} holds {size / 2**20:.1f} MiB. On a machine with a GPU, start its `run FOLDER`.")


if __name__ == "__main__":
    main()
