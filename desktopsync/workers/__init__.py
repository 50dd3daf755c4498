"""Runs functions in processes whose time and memory are limited, so that no file harms a caller."""

from desktopsync.workers.pool import Workers
from desktopsync.workers.process import WorkerLost

__all__ = ["WorkerLost", "Workers"]
