"""Makes the peers keep the memory that they free, as Argand does. Otherwise their page faults count as our speed."""

import os
import sys

# glibc then takes every block from its heap, and never returns the heap to the system.
PEER_VARIABLES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


def keep_freed_memory() -> None:
    """The peers run in this process. glibc reads the variables only as a process starts, so it starts again."""
    if not PEER_VARIABLES.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | PEER_VARIABLES)


def plain_environment() -> dict[str, str]:
    """The environment of Argand's workers, which run as a user's program does."""
    return {name: value for name, value in os.environ.items() if name not in PEER_VARIABLES}
