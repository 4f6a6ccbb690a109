"""The compiler wrapper's way through ccache. Like the wrapper, it imports little.

ccache matches calls from other folders by making their paths relative, which would change `__FILE__`. So its
version of the call only finds the result: on a miss, its prefix command runs the call as it was given.
"""

import os

_NAME_OUTPUTS = ("-o", "-MF", "-MT", "-MQ")


def through_ccache(words: list[str], hidden: list[tuple[str, str]]) -> tuple[list[str], dict[str, str]]:
    """The command and environment for zig's `words`. `hidden` has the folders that leave no trace in the output."""
    env = dict(os.environ)
    if "WHEELYARD_CCACHE" not in env or "-c" not in words or "-o" not in words:
        return words, env
    launchers, identity, *settings = env["WHEELYARD_CCACHE"].splitlines()
    zig, language, *arguments = words
    call = "\n".join(word for before, word in zip(words, words[1:], strict=False) if before not in _NAME_OUTPUTS)  # noqa: RUF007
    for old, new in [(os.getcwd(), "."), *reversed(hidden)]:  # noqa: PTH109
        call = call.replace(old, f"<{new}>")
    env = {name: value for name, value in env.items() if not name.startswith("CCACHE_")}
    env |= dict(setting.split("=", 1) for setting in settings)
    # ccache would expand a `$`.
    env["CCACHE_COMPILERCHECK"] = f"string:{identity}{os.fsencode(call).hex()}"
    env["CCACHE_PREFIX"] = "wheelyard-as-given"
    env["PATH"] = launchers + os.pathsep + env.get("PATH", os.defpath)
    env["WHEELYARD_ZIG"] = zig
    env["WHEELYARD_AS_GIVEN"] = " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)
    return [f"{launchers}/ccache", f"{launchers}/zig-{language}", *arguments], env
