"""A book's history. The files are in the working tree already; this only records them."""

from desktopsync.mirror.git.obstacles import BRANCH, obstacle
from desktopsync.mirror.git.repository import Repository
from desktopsync.mirror.git.revision import BlobId, Revision

__all__ = ["BRANCH", "BlobId", "Repository", "Revision", "obstacle"]
