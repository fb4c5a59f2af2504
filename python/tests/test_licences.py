"""How python/licences.py finds the licence of a file that goes into the wheel."""

import base64
import hashlib
import importlib.util
import shutil
import subprocess
from importlib.metadata import Distribution
from pathlib import Path

import nanobind
import pytest

specification = importlib.util.spec_from_file_location("licences", Path(__file__).parents[1] / "licences.py")
licences = importlib.util.module_from_spec(specification)
specification.loader.exec_module(licences)

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-query"), reason="wheels are made on Debian and Ubuntu")


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def library(name):
    return Path(subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()).resolve()


def python_package(folder, file):
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).decode().rstrip("=")
    write(folder / "RECORD", f"somewhere/else/{file.name},sha256={digest},1\n")
    write(folder / "METADATA", "Name: runtime\nVersion: 13\n\n")


def test_the_metadata_names_each_text(tmp_path):
    headers = Path(nanobind.__file__).parent.rglob("*.h")
    components = licences.components_of({library("libhwy.so")}, {*headers, Path("/usr/include/stdio.h")})
    write(tmp_path / "METADATA", "Name: argand\n\nThe description.\n\nIts end.")
    licences.add_licences(tmp_path, components)

    metadata = Distribution.at(tmp_path).metadata
    texts = {name: (tmp_path / "licenses" / name).read_text() for name in metadata.get_all("License-File")}
    assert metadata.json["description"] == "The description.\n\nIts end."
    assert {component.name for component in components} == {"highway", "nanobind", "robin-map"}
    assert "TERMS AND CONDITIONS" in texts["bundled/highway/Apache-2.0"]
    assert "Google" in texts["bundled/highway/copyright"]
    assert "Redistribution" in texts["bundled/nanobind/LICENSE"]
    assert "Permission is hereby granted" in texts["bundled/robin-map/LICENSE"]
    assert "#include" not in texts["bundled/robin-map/LICENSE"]


def test_the_toolchain_needs_a_licence_once_it_is_bundled():
    (component,) = licences.components_of({library("libgomp.so")}, set())
    assert component.name.startswith("gcc-")


def test_a_cuda_toolkit_has_its_licence_in_either_layout(tmp_path):
    unpacked, from_pip = (write(tmp_path / name / "lib/libcudart_static.a", name) for name in ("unpacked", "from_pip"))
    write(tmp_path / "unpacked/bin/nvcc")
    python_package(tmp_path / "from_pip/dist-info/runtime-13.dist-info", from_pip)
    expected = {
        write(tmp_path / "unpacked/EULA.txt"),
        write(tmp_path / "from_pip/dist-info/runtime-13.dist-info/licenses/License.txt"),
    }
    components = licences.components_of(set(), {unpacked, from_pip})
    assert {file for component in components for file in component.licence_files} == expected


def test_a_file_without_a_licence_stops_the_build(tmp_path):
    stray, packaged = write(tmp_path / "lib/libstray.so.1", "stray"), write(tmp_path / "lib/libbare.a", "bare")
    write(tmp_path / "LICENSE", "of something else that was unpacked here")
    python_package(tmp_path / "runtime-13.dist-info", packaged)
    with pytest.raises(SystemExit, match=r"(?s)must carry the licence.*libbare\.a.*libstray\.so\.1"):
        licences.components_of({stray}, {packaged})
