"""Plays PyTorch's part on a GPU: it owns a stream, and exchanges DLPack capsules of device memory."""

import contextlib
import ctypes

import torch
from argand._core import Settings
from torch.utils.dlpack import from_dlpack, to_dlpack

from .memory import MEMORY
from .runtime import COPY_BY_ADDRESS, NON_BLOCKING, created_by, cuda

CPU, CUDA = 1, 2


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    def extent(self):
        """The bytes from its first element to the end of its last."""
        sizes = self.shape[: self.ndim]
        last = sum((size - 1) * self.strides[axis] for axis, size in enumerate(sizes))
        return 0 if 0 in sizes else (last + 1) * self.bits // 8


def tensor_in(capsule):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)
    return pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor").contents


class Stream:
    """It is in order with no other stream, and the simulator runs nothing early. So a result is only right if the
    extension has queued its work here."""

    def __init__(self, device=0):
        self.device = device
        self.allocations = []
        self.buffers = []
        with self.current():
            self.handle = created_by("cudaStreamCreateWithFlags", NON_BLOCKING)

    @contextlib.contextmanager
    def current(self):
        cuda("cudaSetDevice", self.device)
        yield
        cuda("cudaSetDevice", 0)

    def settings(self, deterministic=False, tf32=False, allocate=MEMORY.allocate):
        return Settings(1, self.handle, deterministic, tf32, allocate)

    def run(self, operation, *operands, **settings):
        """The first result, for operands that are tensors on the CPU, earlier results, capsules or numbers."""
        return operation.run([self.lend(x) for x in operands], self.settings(**settings), None)[0]

    def lend(self, operand):
        if isinstance(operand, tuple):
            return operand[0]
        return self.upload(operand) if torch.is_tensor(operand) else operand

    def upload(self, tensor):
        """A capsule for a copy on the device, with the same strides and the same offset from an aligned address."""
        capsule = to_dlpack(tensor)
        lent = tensor_in(capsule)
        lent.device_type, lent.device_id = CUDA, self.device
        if size := lent.extent():
            offset = tensor.storage_offset() * tensor.element_size() % 256
            with self.current():
                self.allocations.append(created_by("cudaMalloc", offset + size))
            lent.data, lent.byte_offset = self.allocations[-1] + offset, 0
            cuda("cudaMemcpyAsync", lent.data, tensor.data_ptr(), size, COPY_BY_ADDRESS, self.handle)
        return capsule

    def read(self, address, size):
        buffer = torch.empty(size, dtype=torch.uint8)
        cuda("cudaMemcpyAsync", buffer.data_ptr(), address, size, COPY_BY_ADDRESS, self.handle)
        cuda("cudaStreamSynchronize", self.handle)
        return buffer

    def download(self, capsule):
        if isinstance(capsule, tuple):
            capsule, _ = capsule
        result = tensor_in(capsule)
        assert (result.device_type, result.device_id) == (CUDA, self.device)
        self.buffers.append(self.read((result.data or 0) + result.byte_offset, result.extent()))
        result.data, result.byte_offset = self.buffers[-1].data_ptr(), 0
        result.device_type, result.device_id = CPU, 0
        return from_dlpack(capsule)

    def free_memory(self):
        while self.allocations:
            cuda("cudaFree", self.allocations.pop())
        self.buffers.clear()
