import ctypes
from pathlib import Path


def library(topic):
    """What was built of questions/TOPIC.c or .cpp."""
    for path in Path(__file__).parent.glob(f"lib{topic}.*"):
        return ctypes.CDLL(str(path))
    raise OSError(f"the library of {topic} was not built")
