"""Imports other people's packages without the libraries that only their data loaders need."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

_FOR_DATA = {"PIL", "h5py", "huggingface_hub", "librosa", "matplotlib", "pandas", "requests", "runstats", "skimage"}
_FOR_DATA |= {"soundfile", "torchaudio", "torchvision", "tqdm", "wandb", "xarray", "yaml", "zarr", "zencfg"}


class _StandIns:
    """The last of the finders, so it is asked only for what is not installed."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name.partition(".")[0] in _FOR_DATA else None

    def create_module(self, spec: ModuleSpec) -> MagicMock:
        return MagicMock(__path__=[], __spec__=spec, __name__=spec.name)

    def exec_module(self, module: object) -> None:
        pass


def package(name: str) -> ModuleType:
    """Imports a module. The stand-ins are gone afterwards, since PyTorch would take them for the real libraries."""
    importlib.import_module("torch._dynamo")
    finder = _StandIns()
    sys.meta_path.append(finder)
    try:
        return importlib.import_module(name)
    finally:
        sys.meta_path.remove(finder)
        for stand_in in [key for key, module in sys.modules.items() if isinstance(module, MagicMock)]:
            del sys.modules[stand_in]
