"""Reading an index: wheelyard's static one, any simple index, or a plain folder of wheels."""

from wheelyard.index.client.file import IndexFile
from wheelyard.index.client.index import ARCH_PLACEHOLDER, Index, OneWheel, PageOfLinks
from wheelyard.index.client.simple import Proof

__all__ = ["ARCH_PLACEHOLDER", "Index", "IndexFile", "OneWheel", "PageOfLinks", "Proof"]
