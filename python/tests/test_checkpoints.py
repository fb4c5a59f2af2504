"""The files that the C++ tests load, as Python's `safetensors` and PyTorch see them. Run it to write PyTorch's anew."""

from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

FOLDER = Path(__file__).parents[2] / "tests" / "io"
DTYPES = {"real": torch.float32, "complex": torch.complex64}


def network(kind):
    if kind == "real":
        return nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.PReLU(3), nn.Flatten(), nn.Linear(12, 2))
    dtype = DTYPES[kind]
    return nn.Sequential(
        nn.Conv1d(2, 4, 3, groups=2, dtype=dtype),
        nn.Tanh(),
        nn.ConvTranspose1d(4, 1, 2, dtype=dtype),
        nn.Linear(5, 2, dtype=dtype),
    )


@pytest.mark.parametrize("kind", DTYPES)
def test_the_saved_outputs_are_pytorchs(kind):
    tensors, net = load_file(FOLDER / f"pytorch_{kind}.safetensors"), network(kind).eval()
    x, y = tensors.pop("@input"), tensors.pop("@output")
    net.load_state_dict(tensors)
    torch.testing.assert_close(net(x), y)


def test_safetensors_opens_a_checkpoint_of_ours():
    path = FOLDER / "version1.safetensors"
    assert torch.view_as_complex(load_file(path)["weight"].float()).tolist() == [[0.25 + 2j, -0.75 - 3j]]
    with safe_open(path, "pt") as file:
        assert file.metadata()["argand.version"] == "1"


def test_safetensors_opens_a_checkpoint_with_checksums() -> None:
    path = FOLDER / "checksums.safetensors"
    assert torch.view_as_complex(load_file(path)["weight"].float()).tolist() == [1 + 2j, -3j]
    with safe_open(path, "pt") as file:
        assert {"argand.checksum.header", "argand.checksum.tensors"} <= file.metadata().keys()


if __name__ == "__main__":
    torch.manual_seed(0)
    for kind, dtype in DTYPES.items():
        net, x = network(kind), torch.randn(3, 2, 6, dtype=dtype) / 2
        with torch.no_grad():
            net(x + 1)  # moves the running statistics
            save_file(
                net.state_dict() | {"@input": x, "@output": net.eval()(x)}, FOLDER / f"pytorch_{kind}.safetensors"
            )
