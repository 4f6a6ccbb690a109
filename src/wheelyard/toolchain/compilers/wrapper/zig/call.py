"""The call of zig that stands for a call of `cc`, `c++` or `fc`."""

import os
import sys

from wheelyard.toolchain.compilers.wrapper.arguments import (
    flat,
    grouped,
    inputs,
    is_c_source,
    is_fortran_source,
    precompiles,
    split_link,
    values,
)
from wheelyard.toolchain.compilers.wrapper.common import (
    adapt_for_any,
    folders,
    is_question,
    refuse_native,
    stops_before_linking,
)
from wheelyard.toolchain.compilers.wrapper.zig import openmp
from wheelyard.toolchain.compilers.wrapper.zig.contents import mentions, own_texts, read, uses_long_double
from wheelyard.toolchain.compilers.wrapper.zig.flags import pragma_features, translate, with_true_optimisation
from wheelyard.toolchain.compilers.wrapper.zig.fortran import gfortran_call
from wheelyard.toolchain.compilers.wrapper.zig.notes import note
from wheelyard.toolchain.compilers.wrapper.zig.triples import platform_flags


def zig_call(zig: str, language: str, triple: str, arguments: list[str]) -> list[str]:
    is_header = precompiles(arguments) and not stops_before_linking([word for word in arguments if word != "-c"])
    if is_header:
        arguments = [
            "-c",
            *([] if values(arguments, "-x") else ["-x", _header_language(language, arguments)]),
            *arguments,
        ]
    if not is_question(arguments) and not stops_before_linking(arguments):
        return _compile_and_link(zig, language, triple, arguments)
    if language == "fc" and any(map(is_c_source, inputs(arguments))):
        language = "cc"
    if language == "fc" or any(map(is_fortran_source, inputs(arguments))):
        # ccache knows nothing of the modules that a Fortran file reads and writes.
        os.environ.pop("WHEELYARD_CCACHE", None)
        return gfortran_call(triple, arguments)
    call = [zig, language, *adapt(arguments, triple), *folders("WHEELYARD_ZIG_FLAGS")]
    if is_question(arguments):
        return call
    if is_header:
        # With -c, zig would take the result for an object.
        kept = [group for group in grouped(call) if group not in (["-c"], ["-Xclang", "-emit-pch"])]
        call = [*flat(kept), "-Qunused-arguments"]
    texts = own_texts(call)
    if triple.startswith("x86") and "-windows" in triple and "-mlong-double-64" not in call and uses_long_double(texts):
        note("long-double")
    if triple.startswith("aarch64") and _has_clones(call, texts):
        note("clones")
    if openmp.asks_for_openmp(call):
        return [*call, *openmp.header_flags(triple, "-fopenmp")]
    if any(b"omp.h" in text for text in texts) and _lacks_omp_h(call):
        return [*call, *openmp.header_flags(triple, "#include <omp.h>")]
    return call


def adapt(arguments: list[str], triple: str) -> list[str]:
    """For a call that does not link."""
    refuse_native(arguments)
    arguments = translate(arguments, triple)
    if is_question(arguments):
        return ["-target", triple, *platform_flags(triple), *arguments]
    # zig differs from GCC and Clang: it defines NDEBUG when it optimises.
    # It also refuses __DATE__, which SOURCE_DATE_EPOCH makes reproducible.
    adapted = ["-target", triple, "-UNDEBUG", "-fno-sanitize=undefined", "-Wno-date-time"]
    if triple.startswith("x86"):
        # zig turns it off so that even target("sse4.2") on a function lacks it. No compiler emits it unasked.
        adapted += ["-Xclang", "-target-feature", "-Xclang", "+crc32", "-U__CRC32__"]
    adapted += platform_flags(triple)
    sources = [word for word in inputs(arguments) if is_c_source(word)]
    if any(source.endswith(".s") for source in sources):
        # The assembler has no use for the flags that are added here, and -Werror would make that an error.
        adapted.append("-Qunused-arguments")
    if len(sources) == 1:
        adapted += pragma_features(read(sources[0]), triple)
    if not any(argument.startswith("-g") for argument in arguments):
        # zig writes debug information unasked, which is slow, and the link strips it.
        adapted.append("-g0")
    return adapted + adapt_for_any(with_true_optimisation(arguments, triple))


def _header_language(language: str, arguments: list[str]) -> str:
    return "c-header" if language == "cc" and inputs(arguments)[-1].endswith(".h") else "c++-header"


def _lacks_omp_h(call: list[str]) -> bool:
    """Most sources that name it do so only under `#ifdef _OPENMP`, and then nothing is fetched."""
    return b"'omp.h' file not found" in _preprocess(call)[1]


def _has_clones(call: list[str], texts: list[bytes]) -> bool:
    """Most sources that name them do so only for x86."""
    if not any(b"target_clones" in text or b"target_version" in text for text in texts):
        return False
    return mentions([_preprocess(call)[0]], rb'\b(__)?target_(clones|version)(__)?\s*\(\s*"')


def _preprocess(call: list[str]) -> tuple[bytes, bytes]:
    """The output and the errors."""
    import subprocess

    quiet = flat(
        [group for group in grouped(call) if not group[0].startswith(("-o", "-M")) and group[0] not in ("-c", "-S")]
    )
    done = subprocess.run([*quiet, "-E"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return done.stdout, done.stderr


def _compile_and_link(zig: str, language: str, triple: str, arguments: list[str]) -> list[str]:
    """In two steps, since zig would build its runtime again for each mix of the flags that sources need."""
    # Imported here, as most calls only compile.
    import subprocess
    import tempfile

    from wheelyard.toolchain.compilers.wrapper.zig.link import link_call

    refuse_native(arguments)
    translated = translate(arguments, triple)
    flags, words = split_link(translated)
    # gfortran takes GCC's flags as they were given.
    fortran_flags = split_link(arguments)[0]
    linking = []
    for word in words:
        if isinstance(word, str):
            linking.append(word)
            continue
        folder = tempfile.mkdtemp(prefix="objects-", dir=os.environ.get("WHEELYARD_SCRATCH"))
        name = word[-1].rpartition("/")[2].rpartition(".")[0] or "input"
        linking.append(f"{folder}/{name}{'.obj' if '-windows' in triple else '.o'}")
        given = [*(fortran_flags if is_fortran_source(word[-1]) else flags), "-c", *word, "-o", linking[-1]]
        if status := subprocess.call(zig_call(zig, language, triple, given)):
            sys.exit(status)
    return link_call(zig, language, triple, linking, with_openmp=openmp.asks_for_openmp(translated))
