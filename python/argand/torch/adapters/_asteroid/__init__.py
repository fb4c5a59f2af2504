"""The layers of asteroid and of asteroid-filterbanks."""

from . import decoder, norms, pairs, parts, recurrent, tasnet, unet  # noqa: F401
