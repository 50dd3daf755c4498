"""A stand-in for Yuque that speaks real HTTP on loopback."""

from desktopsync.demo.yuque.bodies import card
from desktopsync.demo.yuque.book import Book
from desktopsync.demo.yuque.simulator import YuqueSimulator

__all__ = ["Book", "YuqueSimulator", "card"]
