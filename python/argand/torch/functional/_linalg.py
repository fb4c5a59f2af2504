"""Linear systems and decompositions, with the signatures of `torch.linalg`."""

from typing import Any

import torch
from torch import Tensor

from .. import _operators
from .._bridge import run, run_all

__all__ = ["cholesky", "eigh", "lstsq", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd"]

# PyTorch's stubs leave out the named tuples of torch.linalg.
_RETURN_TYPES: Any = torch.return_types


def _require_choice(op: str, name: str, given: str | None, *choices: str | None) -> None:
    if given not in choices:
        raise ValueError(f"{op}: {name} must be one of {', '.join(map(repr, choices))}, but is {given!r}")


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    return run(_operators.solve(left), A, B)


def solve_triangular(A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    return run(_operators.solve_triangular(upper, left, unitriangular), A, B)


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    return run(_operators.cholesky(upper), A)


def slogdet(A: Tensor) -> Any:
    return _RETURN_TYPES.linalg_slogdet(run_all(_operators.slogdet(), A))


def qr(A: Tensor, mode: str = "reduced") -> Any:
    return _RETURN_TYPES.linalg_qr(run_all(_operators.qr(mode), A))


def eigh(A: Tensor, UPLO: str = "L") -> Any:
    """The first large element of each eigenvector is real and positive, where PyTorch leaves the phase open."""
    _require_choice("eigh", "UPLO", UPLO, "L", "U", "l", "u")
    return _RETURN_TYPES.linalg_eigh(run_all(_operators.eigh(UPLO.upper() == "U"), A))


def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    """The first large element of each row of Vh is real and positive. The library chooses the method, whatever the
    driver."""
    _require_choice("svd", "the driver", driver, None, "gesvd", "gesvdj", "gesvda")
    return _RETURN_TYPES.linalg_svd(run_all(_operators.svd(full_matrices), A))


def pinv(
    A: Tensor,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> Tensor:
    """`rcond` is NumPy's name for `rtol`."""
    if rcond is not None and rtol is not None:
        raise TypeError(f"pinv: give rcond or rtol, not both ({rcond} and {rtol})")
    return run(_operators.pinv(atol, rtol if rcond is None else rcond, hermitian), A)


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """Always solves by singular values, so it holds for any rank on any device. The driver only says which of the
    other results are filled in, as it does in PyTorch on the CPU."""
    _require_choice("lstsq", "the driver", driver, None, "gels", "gelsy", "gelsd", "gelss")
    if rcond is not None and rcond < 0:  # LAPACK's way to ask for the machine's precision
        rcond = torch.finfo(torch.promote_types(A.real.dtype, torch.float32)).eps
    solution, rank, singular_values = run_all(_operators.lstsq_fit(rcond), A, B)
    residuals = absent = singular_values.new_empty(0)
    rows, columns = A.shape[-2:]
    if rows > columns and (driver == "gels" or (driver in ("gelsd", "gelss") and bool((rank == columns).all()))):
        residuals = _residuals(A, B, solution).to(absent.dtype)
    return _RETURN_TYPES.linalg_lstsq(
        (
            solution,
            residuals,
            rank.new_empty(0) if driver == "gels" else rank,
            singular_values if driver in ("gelsd", "gelss") else absent,
        )
    )


def _residuals(A: Tensor, B: Tensor, solution: Tensor) -> Tensor:
    """The squared norm of each column of A X - B, in 32 bits or more."""
    wide = torch.promote_types(solution.real.dtype, torch.float32)
    a, b, x = (
        value.to(torch.promote_types(wide, torch.complex64) if solution.is_complex() else wide)
        for value in (A, B, solution)
    )
    if B.dim() == 1 or B.shape == A.shape[:-1]:
        b, x = b.unsqueeze(-1), x.unsqueeze(-1)
    with torch.autocast(A.device.type, enabled=False):
        return (a @ x - b).abs().square().sum(-2)
