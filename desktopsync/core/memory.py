"""Keeps a process small while it rests."""

import gc
import sys


def give_back() -> None:
    gc.collect()
    if sys.platform == "linux":
        import ctypes

        # glibc keeps freed memory until it is asked. Other C libraries have no such call.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
