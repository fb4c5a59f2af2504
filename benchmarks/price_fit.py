"""Fits prices to measured times, by non-negative least squares on the relative error."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# The pull of each price towards its old value, as a share of one measurement. It decides only between prices whose
# counts rise and fall together, which the times cannot tell apart.
PRIOR_WEIGHT = 0.1


def non_negative_least_squares(matrix: Array, target: Array) -> Array:
    """The x ≥ 0 that minimises |matrix x - target|, by the active-set method of Lawson and Hanson."""
    unknowns = matrix.shape[1]
    x = np.zeros(unknowns)
    free = np.zeros(unknowns, dtype=bool)
    tolerance = 1e-10 * np.linalg.norm(matrix) * np.linalg.norm(target)
    for _ in range(10 * unknowns):
        descent = np.where(free, 0, matrix.T @ (target - matrix @ x))
        if descent.max() <= tolerance:
            return x
        free[descent.argmax()] = True
        while True:
            trial = np.zeros(unknowns)
            trial[free] = np.linalg.lstsq(matrix[:, free], target, rcond=None)[0]
            blocked = np.flatnonzero(trial < 0)
            if not blocked.size:
                break
            # Go towards the trial until the first unknown reaches zero, and hold that one there.
            shares = x[blocked] / (x[blocked] - trial[blocked])
            x = np.maximum(x + shares.min() * (trial - x), 0)
            free[blocked[shares.argmin()]] = False
        x = trial
    raise ArithmeticError(f"non-negative least squares has not converged for {unknowns} unknowns")


def fit_prices(counts: Array, times: Array, old: Array) -> Array:
    """The prices for which `counts @ prices / times` is closest to 1. `counts` has a row for each time.

    A price that no measurement counts keeps its old value.
    """
    relative = counts / times[:, None]
    uses = np.count_nonzero(relative, axis=0)
    seen = uses > 0
    # Prices span many orders of magnitude, so each is solved for in a unit that makes its typical term 1.
    scale = np.sqrt(np.square(relative[:, seen]).sum(axis=0) / uses[seen])
    matrix = np.vstack([relative[:, seen] / scale, PRIOR_WEIGHT * np.eye(scale.size)])
    target = np.concatenate([np.ones(times.size), PRIOR_WEIGHT * old[seen] * scale])
    new = old.copy()
    new[seen] = non_negative_least_squares(matrix, target) / scale
    return new
