"""Tells glibc's allocator when to give memory back to the system. On other systems this does nothing."""

import ctypes
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def keep_freed_memory(*, blocks_under: int, in_all: int) -> None:
    """Both are in bytes. Larger blocks, and free memory beyond `in_all`, are given back at once."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, blocks_under)
        mallopt(_M_TRIM_THRESHOLD, in_all)
