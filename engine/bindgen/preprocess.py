"""As much of the C preprocessor as a portable header needs. Every line keeps its number."""

import re
from dataclasses import dataclass

from bindgen.model import HeaderError

EXPORT_MACRO = "FELLOE_API"
KNOWN_INCLUDES = ("<stddef.h>", "<stdint.h>")

_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|(?P<string>"(?:\\.|[^"\\\n])*")', re.DOTALL)
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)\s*(.*?)\s*$")
_INTEGER = re.compile(r"-?(0|[1-9][0-9]*|0[xX][0-9a-fA-F]+)")


def read_integer(text: str, line: int) -> int:
    if not _INTEGER.fullmatch(text):
        raise HeaderError(line, f"cannot map the value '{text}': write a decimal or hexadecimal integer")
    return int(text, 0)


def preprocess(source: str) -> tuple[str, dict[str, int]]:
    """Return the plain C that is left, and the header's integer macros."""
    state = _Preprocessor()
    lines = _COMMENT_OR_STRING.sub(_blank_comment, source).split("\n")
    code = "\n".join(state.feed(text, number) for number, text in enumerate(lines, start=1))
    if state.branches:
        raise HeaderError(state.branches[-1].line, "this conditional is never closed: add #endif")
    return code, state.constants


def _blank_comment(match: re.Match[str]) -> str:
    return match["string"] or " " + "\n" * match[0].count("\n")


@dataclass
class _Branch:
    line: int
    taken: bool


class _Preprocessor:
    def __init__(self) -> None:
        self.constants: dict[str, int] = {}
        self.branches: list[_Branch] = []
        self._guard: str | None = None
        self._at_start = True

    def feed(self, text: str, line: int) -> str:
        directive = _DIRECTIVE.match(text)
        if directive:
            self._obey(directive[1], directive[2], line)
        if text.strip():
            self._at_start = False
        if directive or not _all_taken(self.branches):
            return ""
        return re.sub(rf"\b{EXPORT_MACRO}\b", "", text)

    def _obey(self, name: str, argument: str, line: int) -> None:
        active = _all_taken(self.branches)
        if name in ("if", "ifdef", "ifndef"):
            self.branches.append(_Branch(line, active and self._holds(name, argument, line)))
        elif name in ("elif", "else", "endif"):
            self._continue_conditional(name, line)
        elif active and name == "define":
            self._define(argument, line)
        elif active and not (name == "include" and argument in KNOWN_INCLUDES):
            raise HeaderError(line, f"cannot map '#{name} {argument}': move it to a private header")

    def _holds(self, name: str, macro: str, line: int) -> bool:
        if name == "ifndef" and self._at_start:
            self._guard = macro
            return True
        if name == "if" or macro not in (EXPORT_MACRO, "__cplusplus"):
            raise HeaderError(line, f"cannot map '#{name} {macro}': declare the same on every platform")
        return (macro == EXPORT_MACRO) == (name == "ifdef")

    def _continue_conditional(self, name: str, line: int) -> None:
        if not self.branches:
            raise HeaderError(line, f"#{name} has no #if: remove it")
        if name == "endif":
            self.branches.pop()
        elif name == "else":
            self.branches[-1].taken = not self.branches[-1].taken
        elif _all_taken(self.branches[:-1]):
            raise HeaderError(line, "cannot map #elif: declare the same on every platform")

    def _define(self, definition: str, line: int) -> None:
        if definition == self._guard:
            return
        macro = re.fullmatch(r"(\w+)\s+(.+)", definition)
        if not macro:
            raise HeaderError(line, f"cannot map '#define {definition}': define an integer or a function")
        self.constants[macro[1]] = read_integer(macro[2], line)


def _all_taken(branches: list[_Branch]) -> bool:
    return all(branch.taken for branch in branches)
