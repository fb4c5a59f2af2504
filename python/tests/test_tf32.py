"""PyTorch's TF32 flags, however they are set. simulated/test_tf32.py shows what each operation makes of them."""

import functools

import pytest
import torch

import argand.torch
import argand.torch.functional as AF
from argand.torch import _cuda
from support import needs_gpu
from tf32_cases import CASES, FLAGS, allow_only, needs_fp32_precision, rounded

backends = torch.backends


def allowed():
    return {op for op in ("conv2d", "lstm", "linear", "fft") if _cuda.allows_tf32(op, [torch.ones(1)])}


@pytest.mark.parametrize(
    ("owner", "name", "value", "expected"),
    [
        (backends.cudnn, "allow_tf32", True, {"conv2d", "lstm"}),
        (backends.cuda.matmul, "allow_tf32", True, {"linear"}),
        pytest.param(FLAGS.get("conv"), "fp32_precision", "tf32", {"conv2d"}, marks=needs_fp32_precision),
        pytest.param(FLAGS.get("rnn"), "fp32_precision", "tf32", {"lstm"}, marks=needs_fp32_precision),
        pytest.param(FLAGS.get("matmul"), "fp32_precision", "tf32", {"linear"}, marks=needs_fp32_precision),
    ],
)
def test_each_flag_is_read(owner, name, value, expected):
    assert allowed() == set()
    setattr(owner, name, value)
    assert allowed() == expected


@needs_fp32_precision
@pytest.mark.parametrize("parent", [backends, backends.cudnn], ids=["all", "cudnn"])
def test_a_flag_that_is_not_set_follows_its_parent(parent):
    backends.cuda.matmul.fp32_precision = "none"
    FLAGS["rnn"].fp32_precision = "ieee"
    parent.fp32_precision = "tf32"
    assert allowed() == {"conv2d", "linear"}


def test_the_precision_of_products_is_read():
    for precision in ("high", "medium", "highest"):
        torch.set_float32_matmul_precision(precision)
        assert allowed() == (set() if precision == "highest" else {"linear"})


def test_without_cudnn_all_follow_the_flag_of_products(monkeypatch):
    monkeypatch.setattr(backends.cudnn, "enabled", False)
    backends.cudnn.allow_tf32 = True
    assert allowed() == set()
    backends.cuda.matmul.allow_tf32 = True
    assert allowed() == {"conv2d", "lstm", "linear"}


def test_releases_before_fp32_precision_are_asked_for_allow_tf32(monkeypatch):
    monkeypatch.setattr(_cuda, "_fp32_precision", None)
    assert allowed() == set()
    backends.cudnn.allow_tf32 = True
    assert allowed() == {"conv2d", "lstm"}


def test_the_global_accuracy_is_checked_and_kept():
    with pytest.raises(ValueError, match=r"set_accuracy.*'exact'"):
        argand.torch.set_accuracy("exact")
    assert argand.torch.get_accuracy() == "checked"
    for accuracy in ("normwise", "elementwise", "checked"):
        argand.torch.set_accuracy(accuracy)
        assert argand.torch.get_accuracy() == accuracy


@needs_gpu
@needs_fp32_precision
@pytest.mark.parametrize("name", CASES)
def test_another_operations_flag_costs_no_digits(name):
    *call, own = CASES[name]
    for flag in {"conv", "rnn", "matmul"} - {own}:
        allow_only(flag)
        assert not any(rounded(*call, "cuda")), flag


@needs_gpu
@needs_fp32_precision
@pytest.mark.parametrize(
    ("function", "shapes", "flag"),
    [(AF.conv2d, [(8, 64, 32, 32), (64, 64, 3, 3)], "conv"), (AF.linear, [(1024, 1024)] * 2, "matmul")],
)
def test_large_problems_take_the_tensor_cores_unless_the_accuracy_is_elementwise(function, shapes, flag):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("the card has no TF32")
    allow_only(flag)
    assert rounded(function, shapes, torch.float32, "cuda")[0]
    assert not any(rounded(functools.partial(function, accuracy="elementwise"), shapes, torch.float32, "cuda"))
