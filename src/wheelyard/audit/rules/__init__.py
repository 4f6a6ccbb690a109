"""Each rule is a function from the facts of a wheel to findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import (
    alignment,
    archive,
    dependencies,
    extensions,
    identity,
    macos,
    platform,
    record,
    symbol_versions,
    symbols,
    windows,
)
from wheelyard.audit.subject import Subject

RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    identity.check_name_and_version,
    identity.check_wheel_file,
    record.check_record,
    archive.check_install_paths,
    archive.check_compression,
    archive.check_size,
    platform.check_tags,
    platform.check_binaries,
    platform.check_has_native_code,
    platform.check_cpu_level,
    extensions.check_suffixes,
    alignment.check_alignment,
    dependencies.check_libc,
    dependencies.check_dependencies,
    symbol_versions.check_symbol_versions,
    macos.check_signatures,
    macos.check_deployment_targets,
    macos.check_dependencies,
    windows.check_sizes,
    windows.check_dependencies,
    symbols.check_elf_symbols,
    symbols.check_macho_symbols,
    symbols.check_pe_symbols,
)
