"""Wheels as archives: their names, and streaming readers and writers."""

from wheelyard.wheel.layout import installed_path
from wheelyard.wheel.members import BadWheelError, Member
from wheelyard.wheel.name import WheelName
from wheelyard.wheel.reader import WheelReader
from wheelyard.wheel.record import RecordEntry
from wheelyard.wheel.repack import repack
from wheelyard.wheel.writer import WheelWriter

__all__ = [
    "BadWheelError",
    "Member",
    "RecordEntry",
    "WheelName",
    "WheelReader",
    "WheelWriter",
    "installed_path",
    "repack",
]
