"""What crosses the bridge, whatever the operation: memory, dtypes, and PyTorch's state."""

import hashlib
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.dlpack import to_dlpack

import argand.torch
import argand.torch.functional as AF
from argand import _core
from argand.torch import _cuda
from argand.torch._operators import kernels
from support import VIEWS, assert_same_gradients, needs_gpu, on_device, randn

pytestmark = pytest.mark.filterwarnings("ignore:.*Complex.*experimental")


# Memory


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@on_device
def test_views_as_inputs_weights_and_cotangents(view):
    x, w = randn(2, 3, 9, grad=True), randn(4, 3, 3, grad=True)
    assert_same_gradients(AF.conv1d(view(x), view(w)), F.conv1d(view(x), view(w)), (x, w), view(randn(2, 4, 7)))
    assert_same_gradients(AF.exp(view(x)), torch.exp(view(x)), x, view(randn(2, 3, 9)))
    with torch.no_grad():
        assert_close(AF.fft(view(x)), torch.fft.fft(view(x)))


@on_device
def test_imaginary_part_of_a_conjugate_view():
    z = randn(5, grad=True)
    assert z.conj().imag.is_neg()
    assert_same_gradients(AF.relu(z.conj().imag), F.relu(z.conj().imag), z)


def test_cotangent_without_memory():
    x = randn(4, dtype=torch.float64, grad=True)
    torch.sgn(AF.exp(x)).sum().backward()
    assert_close(x.grad, torch.zeros_like(x))


def test_tensors_without_memory_are_refused():
    freed = torch.ones(3)
    freed.untyped_storage().resize_(0)
    # PyTorch 2.8 notices it before the extension does.
    with pytest.raises(TypeError, match=r"exp: .*(no memory|memory of their own)"):
        AF.exp(freed)


@on_device
def test_empty_and_scalar_tensors():
    x, w = randn(0, 3, 9, grad=True), randn(4, 3, 3, grad=True)
    AF.conv1d(x, w).abs().sum().backward()
    assert x.grad.shape == x.shape
    assert_close(w.grad, torch.zeros_like(w))
    z = randn((), grad=True)
    assert_same_gradients(AF.mul(z, 2j), z * 2j, z)


def test_nothing_is_copied_on_the_way_in_or_out():
    x = randn(1 << 16, grad=True)
    before = _core.bytes_in_use()
    y = AF.exp(x)
    assert y.nbytes <= _core.bytes_in_use() - before < 1.5 * y.nbytes
    assert [saved.data_ptr() for saved in y.grad_fn.saved_tensors] == [x.data_ptr()]
    del y
    assert _core.bytes_in_use() == before


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize(
    "identity", [AF.conj, lambda x: AF.cat([x]), lambda x: AF.pad(x, (0, 0)), lambda x: AF.pad(x, (-1, 0))]
)
@on_device
def test_a_result_never_shares_memory_with_an_input(identity, grad):
    x = randn(4, dtype=torch.float64, grad=grad)
    original = x.detach().clone()
    y = identity(x).mul_(2)
    assert torch.equal(x, original)
    if grad:
        y.sum().backward()
        assert x.grad[-1] == 2


def test_empty_cache():
    AF.exp(randn(1 << 16))
    assert _core.bytes_cached() > 0
    argand.torch.empty_cache()
    assert _core.bytes_cached() == 0


# Dtypes


@pytest.mark.parametrize("name", ["float16", "bfloat16", "complex32", "bcomplex32"])
@on_device
def test_16_bit_dtypes_round_once(name):
    dtype = getattr(torch, name, None) or pytest.skip(f"this PyTorch has no {name}")
    wide = torch.complex128 if dtype.is_complex else torch.float64
    # Sums of small whole numbers are exact in 32 bits, and some do not fit in 16.
    x, w, cotangent = ((randn(*shape, dtype=wide) * 20) for shape in [(2, 3, 9), (4, 3, 3), (2, 4, 7)])
    for tensor in (x, w, cotangent):
        (torch.view_as_real(tensor) if dtype.is_complex else tensor).round_()
    narrow = [tensor.to(dtype).requires_grad_() for tensor in (x, w)]
    exact = [tensor.requires_grad_() for tensor in (x, w)]
    y, wanted = AF.conv1d(*narrow), F.conv1d(*exact)
    ours = (y, *torch.autograd.grad(y, narrow, cotangent.to(dtype)))
    for result, reference in zip(ours, (wanted, *torch.autograd.grad(wanted, exact, cotangent)), strict=True):
        assert result.dtype == dtype
        assert torch.equal(result.to(wide), reference.to(dtype).to(wide))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("name", ["complex32", "bcomplex32"])
@on_device
def test_views_of_16_bit_complex_numbers(name, view):
    dtype = getattr(torch, name, None) or pytest.skip(f"this PyTorch has no {name}")
    x = randn(2, 3, 9).to(dtype)
    assert torch.equal(AF.neg(view(x)).to(torch.complex128), -view(x.to(torch.complex128)))


def test_alpha_adds_no_rounding():
    x, y = (randn(999, dtype=torch.float64).mul(200).round() for _ in "xy")
    for dtype in (torch.float16, torch.float32):
        assert_close(AF.sub(x.to(dtype), y.half(), alpha=7.25), (x - 7.25 * y).to(dtype), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_dtype_where_either_of_pytorchs_functions_has_it(name):
    x, function = randn(3, 5, dtype=torch.float16), getattr(AF, name)
    for y in (function(x, 1, torch.float64), function(x, 1, dtype=torch.float64)):
        assert_close(y, getattr(torch, name)(x, 1, torch.float64))


def test_numbers_of_every_kind():
    numpy = pytest.importorskip("numpy")
    x = torch.arange(3)
    for number in (True, 2**60 + 1, 2.5, 1j, numpy.int32(3), numpy.float32(0.5)):
        assert_close(AF.add(x, number), x + number, rtol=0, atol=0)


@on_device
def test_autocast_narrows_real_products_and_leaves_complex_ones():
    x, w = randn(3, 8, dtype=torch.float32), randn(4, 8, dtype=torch.float32, grad=True)
    z = randn(4, 8, dtype=torch.complex64)
    with torch.autocast(x.device.type, torch.bfloat16):
        y, wanted = AF.linear(x, w), F.linear(x, w)
        assert AF.linear(z, z).dtype == AF.linear(x.bfloat16(), z).dtype == torch.complex64
        assert AF.linear(x.double(), w.double()).dtype == torch.float64
    assert y.dtype == torch.bfloat16
    assert_same_gradients(y, wanted, w)
    assert AF.linear(x, w).dtype == torch.float32


# PyTorch's state


@on_device
def test_dropout_follows_the_seed():
    x = torch.ones(1000)
    first, second = AF.dropout(x), AF.dropout(x)
    torch.manual_seed(0)
    assert torch.equal(AF.dropout(x), first)
    assert not torch.equal(first, second)
    assert AF.dropout(x, training=False) is x


def test_the_thread_count_is_pytorchs():
    usual = torch.get_num_threads()
    try:
        y = AF.exp(randn(4, grad=True))
        for count, call in [(1, lambda: AF.exp(randn(4))), (3, lambda: y.backward(y))]:
            torch.set_num_threads(count)
            call()
            assert _core.num_threads() == count
    finally:
        torch.set_num_threads(usual)


def test_there_is_one_openmp_runtime_and_no_link_to_pytorch():
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    assert len([path for path in mapped if Path(path).name.startswith("libgomp")]) == 1
    assert b"libtorch" not in Path(_core.__file__).read_bytes()


@pytest.mark.parametrize("backward", [False, True])
def test_the_gil_is_released(backward):
    """With switching off, the other thread can run only if the extension lets go. PyTorch's own calls are kept out."""
    x = randn(256, 256)
    settings = _core.Settings(1)
    calls = [[to_dlpack(x) for _ in range(3)] for _ in range(200)]
    start, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(start.wait()))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.set()
        for *operands, cotangent in calls:
            if backward:
                _core.matmul().backward(operands, [], [cotangent], settings, None, [True, True], [True, True])
            else:
                _core.matmul().run(operands, settings, None)
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(usual)
        other.join()


def test_pytorchs_threads_keep_their_subnormals_after_a_kernel_that_flushes_them():
    """A new thread has no OpenMP team yet. Beside a busy thread, the GRU is what starts that team."""
    layer, x, tiny = argand.torch.nn.GRU(8, 8), torch.randn(100, 16, 8), torch.full((1 << 17,), 1e-30)

    @torch.no_grad()
    def work():
        end = time.monotonic() + 0.1
        while time.monotonic() < end:
            layer(x)
        return (tiny * 1e-10).all()

    with ThreadPoolExecutor(1) as pool:
        kept = pool.submit(work)
        while not kept.done():
            hashlib.sha256(bytes(1 << 20))  # This lets go of the interpreter's lock.
        assert kept.result()


@on_device
def test_threads_share_a_weight_and_a_graph():
    x, w = randn(2, 3, 64), randn(4, 3, 5, grad=True)
    shared = AF.conv1d(x, w)
    (wanted,) = torch.autograd.grad(F.conv1d(x, w), w, shared)
    gradients = []

    def work():
        for _ in range(20):
            for y in (shared, AF.conv1d(x, w)):
                gradients.extend(torch.autograd.grad(y, w, shared, retain_graph=True))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(torch.stack(gradients), wanted.expand(160, *w.shape))


def test_a_data_loaders_workers():
    signals = randn(4, 8, 1 << 13)
    wanted = AF.fft(signals)
    loader = torch.utils.data.DataLoader(signals, None, num_workers=1, collate_fn=AF.fft, timeout=60)
    assert_close(torch.stack(list(loader)), wanted)


def test_the_current_stream_of_the_operands_device_is_passed_on(monkeypatch):
    class OnGpu(torch.Tensor):
        is_cuda = True
        device = torch.device("cuda", 1)

    class Stream:
        def __init__(self, device):
            self.cuda_stream = 0x1000 + device.index

    monkeypatch.setattr(torch.cuda, "current_stream", Stream)
    monkeypatch.setattr(_cuda, "Settings", lambda threads, stream, *others: stream)
    assert kernels._settings("neg", [2.0, None, torch.ones(1).as_subclass(OnGpu)]) == 0x1001


@needs_gpu
@on_device
def test_work_is_queued_on_the_current_stream():
    x, w = randn(2, 3, 64).cuda(), randn(4, 3, 5).cuda().requires_grad_()
    torch.cuda.synchronize()
    for stream in (torch.cuda.Stream(), torch.cuda.default_stream()):
        with torch.cuda.stream(stream):
            late = torch.zeros_like(x)
            torch.cuda._sleep(100_000_000)
            late.copy_(x)
            assert_same_gradients(AF.conv1d(late, w), F.conv1d(x, w), w)
    with pytest.raises(ValueError, match="index_select"):
        AF.index_select(x, 0, torch.tensor([2], device="cuda"))


def test_the_interpreter_exits_while_a_daemon_thread_is_in_a_call():
    script = """
import threading, torch
from torch.utils.dlpack import to_dlpack
from argand import _core
x, started = torch.ones(200, 200), threading.Event()
def work():
    while True:
        _core.matmul().run([to_dlpack(x), to_dlpack(x)], _core.Settings(1), None)
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
