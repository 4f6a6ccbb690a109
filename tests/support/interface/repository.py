"""The nox sessions of a checkout, and its environment variables."""

import ast
import json
import re
import subprocess
import sys

_VARIABLE = r"(?:WHEELYARD|FELLOE|TWINE|CUDA)_[A-Z0-9_]+|SOURCE_DATE_EPOCH|CUDAARCHS|TORCH_CUDA_ARCH_LIST"
_OF_REPOSITORY = r"(?:vars|secrets)\.\w+"


def session_facts(checkout):
    # With no filter, nox lists only the default sessions.
    command = [sys.executable, "-m", "nox", "--list", "--json", "--keywords", "not no-such-word"]
    sessions = json.loads(subprocess.check_output(command, cwd=checkout))
    return {f"nox -s {each['session']}": "session" for each in sessions}


def variable_facts(checkout):
    """Those that the docs name and the code spells, wherever it does; felloe's CMake options are among them.

    This sees one that is dropped or renamed. What each does is for its own test.
    """
    pages = [*checkout.glob("docs/**/*.md"), *checkout.glob("engine/docs/*.md")]
    documented = {name for page in pages for name in _names(page.read_text(encoding="utf-8"))}
    in_code = set()
    for folder in ("src", "engine"):
        for path in (checkout / folder).rglob("*"):
            if not {"tests", "build"} & {*path.relative_to(checkout / folder).parts[:1]}:
                in_code |= _spelled_in(path)
    # A name that ends in _ is completed as the program runs.
    stems = tuple(name for name in in_code if name.endswith("_"))
    return {name: "variable" for name in documented if name in in_code or name.startswith(stems)}


def _spelled_in(path):
    if path.suffix == ".py":
        constants = (node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant))
        # Not within a longer text: a message may name a variable that nothing reads.
        whole = rf"{_VARIABLE}|\${{{{ {_OF_REPOSITORY} }}}}"
        return _names(" ".join(each for each in constants if isinstance(each, str) and re.fullmatch(whole, each)))
    patterns = {".c": r'getenv\("\w+', ".yml": _OF_REPOSITORY, ".cmake": ".+", ".txt": ".+"}
    if path.suffix not in patterns:
        return set()
    return _names(" ".join(re.findall(patterns[path.suffix], path.read_text(encoding="utf-8"))))


def _names(text):
    return set(re.findall(rf"(?:\b|-D)({_VARIABLE})", text))
