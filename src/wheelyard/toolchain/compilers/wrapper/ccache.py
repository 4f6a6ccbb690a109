"""The compiler wrapper's way through ccache. Like the wrapper, it imports little.

ccache matches calls from other folders by making their paths relative, which would change `__FILE__`. So its
version of the call only finds the result: on a miss, its prefix command runs the call as it was given.
"""

import os

_NAME_OUTPUTS = ("-o", "-MF", "-MT", "-MQ")


def through_ccache(mode: str, words: list[str], hidden: list[tuple[str, str]]) -> tuple[list[str], dict[str, str]]:
    """The command and environment for a compiler's `words`. The `hidden` folders leave no trace in the output."""
    env = dict(os.environ)
    # ccache does not know the modules that Fortran reads and writes.
    is_cached = mode == "zig" or (mode == "gcc" and not words[0].endswith("gfortran"))
    if not is_cached or "WHEELYARD_CCACHE" not in env or "-c" not in words or "-o" not in words:
        return words, env
    launchers, identity, *settings = env["WHEELYARD_CCACHE"].splitlines()
    launcher, arguments = (f"zig-{words[1]}", words[2:]) if mode == "zig" else ("gcc-driver", words[1:])
    call = "\n".join(word for before, word in zip(["", *words], words, strict=False) if before not in _NAME_OUTPUTS)
    for old, new in [(os.getcwd(), "."), *reversed(hidden)]:  # noqa: PTH109
        call = call.replace(old, f"<{new}>")
    env = {name: value for name, value in env.items() if not name.startswith("CCACHE_")}
    env |= dict(setting.split("=", 1) for setting in settings)
    # ccache would expand a `$`.
    env["CCACHE_COMPILERCHECK"] = f"string:{identity}{os.fsencode(call).hex()}"
    env["CCACHE_COMPILERTYPE"] = "clang" if mode == "zig" else "gcc"
    env["CCACHE_PREFIX"] = "wheelyard-as-given"
    env["PATH"] = launchers + os.pathsep + env.get("PATH", os.defpath)
    env["WHEELYARD_COMPILER"] = words[0]
    env["WHEELYARD_AS_GIVEN"] = " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)
    return [f"{launchers}/ccache", f"{launchers}/{launcher}", *arguments], env
