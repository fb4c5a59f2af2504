"""The layers of complextorch. Its transformers and models are made of these, so they need no adapters of their own."""

from . import (  # noqa: F401
    attention,
    cells,
    distances,
    dropout,
    framing,
    manifold,
    modulation,
    modulus,
    norms,
    phase,
    products,
    recurrent,
    spatial,
    split,
    state_space,
)
