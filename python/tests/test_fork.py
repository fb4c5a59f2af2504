"""Children of `multiprocessing`, which have none of their parent's threads."""

import multiprocessing
import subprocess
import sys

import pytest
import torch

import argand.torch.functional as AF


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_a_forked_child_convolves_on_several_threads(dtype):
    x, weight = torch.randn(3, 8, 64, 64, dtype=dtype), torch.randn(8, 8, 3, 3, dtype=dtype)

    # PyTorch's own parallel operations would hang in the child, so the results are compared as bytes.
    def convolved() -> bytes:
        return AF.conv2d(x, weight).numpy().tobytes()

    def child() -> None:
        raise SystemExit(any(convolved() != expected for _ in range(50)))

    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    try:
        expected = convolved()
        # These keep OpenMP's threads busy, so that the parent comes to use them too.
        for _ in range(100):
            x.exp()
            assert convolved() == expected
        process.start()
        process.join(120)
        assert process.exitcode == 0
    finally:
        torch.set_num_threads(usual)


IMPORT_IN_THE_CHILD = """
import hashlib, multiprocessing, threading, torch

def keep_busy():
    while True:
        hashlib.sha256(bytes(1 << 22))

def child():
    import argand.torch.functional as AF
    threading.Thread(target=keep_busy, daemon=True).start()
    for _ in range(50):
        assert (AF.conv2d(x, weight).numpy() == 72).all()

torch.set_num_threads(2)
x, weight = torch.ones(8, 8, 64, 64), torch.ones(8, 8, 3, 3)
process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
process.start()
process.join(120)
assert process.exitcode == 0
"""


def test_a_child_may_be_the_first_to_import_the_package():
    """The parent has started OpenMP's threads, and a busy thread in the child must not be taken for one of them."""
    subprocess.run([sys.executable, "-c", IMPORT_IN_THE_CHILD], check=True)
