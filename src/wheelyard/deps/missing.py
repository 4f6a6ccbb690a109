"""Telling from a failed build's output which native library it lacks."""

from __future__ import annotations

import json
import re

from wheelyard.deps.known import library_with

# A compiler's and a linker's words leave no doubt that a file is missing.
_FILES = (
    r"fatal error: '?([^':\n]+)(?:' file not found|: No such file)",
    r"(?:cannot find -l|unable to find library -l|unable to find \w+ system library ')([\w.+-]+)",
)
# These count only for a library that is known, and near the end: builds also try libraries that they can do without.
_LAST_LINES = 60
_OTHER_SIGNS = (
    r"(?:No package|Package) '?([\w.+-]+)'?(?:, required by .*)? (?:was )?not found|No package '([\w.+-]+)' found",
    r"Could NOT find (\w+)|provided by \"(\w+)\"|ERROR: Dependency \"([\w.+-]+)\" not found",
    r"\b([\w]+[-_]config)\b.*(?:not found|[Nn]ot find|No such file)|(?:[Nn]ot find|No such file).*?\b(\w+[-_]config)\b",
    r"(lib[\w-]+\.so): cannot open shared object|could not be found for (\w+)|No (BLAS) library",
    r"make sure (?:the )?(\w+) and (\w+) development|directory of (OpenSSL) installation",
)


def advice_on_libraries(output: str) -> str | None:
    files = [word for sign in _FILES for word in _words(sign, output)]
    end = "\n".join(output.splitlines()[-_LAST_LINES:])
    others = [word for sign in _OTHER_SIGNS for word in _words(sign, end)]
    found = {
        known.name: word for word in (*files, *others) if (known := library_with(word) or library_with(word.lower()))
    }
    if found:
        flags = " ".join(f"--library {name}" for name in found)
        return (
            f"The target needs {' and '.join(found)}: this machine's libraries are never used. "
            f"Add libraries = {json.dumps(list(found))} to [tool.wheelyard], or pass {flags}."
        )
    if files:
        return (
            f"If {files[-1]} is a library's, the target needs that library: this machine's are never used. "
            'Add its name on conda-forge to [tool.wheelyard], as in libraries = ["NAME"]; or build it in before-all.'
        )
    return None


def _words(sign: str, output: str) -> list[str]:
    return [word for match in re.finditer(sign, output) for word in match.groups() if word]
