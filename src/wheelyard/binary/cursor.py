"""Reading a table that is held in memory, front to back."""

from __future__ import annotations

from wheelyard.binary.facts import CorruptBinaryError

_MAX_NAME_SIZE = 2**16
# Names may overlap, so a small corrupt table can spell out gigabytes of them.
MAX_TEXT_SIZE = 2**28


class Cursor:
    """`name` is what error messages call the table."""

    def __init__(self, data: bytes, name: str, offset: int = 0) -> None:
        self._data, self._name, self.offset = data, name, offset
        self._text_size = 0

    def byte(self) -> int:
        if self.offset >= len(self._data):
            raise CorruptBinaryError(f"Truncated or corrupt: {self._name} ends too early.")
        self.offset += 1
        return self._data[self.offset - 1]

    def number(self) -> int:
        """Unsigned LEB128."""
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise CorruptBinaryError(f"Corrupt: a number in {self._name} has no end.")

    def raw_string(self) -> bytes:
        start = self.offset
        end = self._data.find(b"\0", start, start + _MAX_NAME_SIZE)
        if end < 0:
            raise CorruptBinaryError(f"Corrupt: a name in {self._name} has no end.")
        self.offset = end + 1
        return self._data[start:end]

    def string(self) -> str:
        return self.raw_string().decode(errors="replace")

    def string_at(self, offset: int) -> str:
        self.offset = offset
        text = self.string()
        self._text_size += len(text)
        if self._text_size > MAX_TEXT_SIZE:
            raise CorruptBinaryError(f"Corrupt: the names in {self._name} are impossibly long.")
        return text
