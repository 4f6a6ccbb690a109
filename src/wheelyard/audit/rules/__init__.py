"""Each rule is a function from the facts of a wheel to findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from wheelyard.audit.findings import Finding
from wheelyard.audit.rules import (
    alignment,
    android,
    archive,
    cpu_abi,
    dependencies,
    extensions,
    free_threading,
    identity,
    ios,
    macos,
    platform,
    record,
    shipped,
    stack,
    windows,
)
from wheelyard.audit.rules.symbols import libraries, musl, process, python, versions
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
    cpu_abi.check_float_abi,
    cpu_abi.check_arm_level,
    extensions.check_suffixes,
    free_threading.check_modules,
    alignment.check_alignment,
    stack.check_stack,
    dependencies.check_libc,
    dependencies.check_dependencies,
    versions.check_symbol_versions,
    musl.check_imports,
    macos.check_signatures,
    macos.check_deployment_targets,
    macos.check_dependencies,
    android.check_binaries,
    android.check_dependencies,
    ios.check_deployment_targets,
    ios.check_dependencies,
    windows.check_sizes,
    windows.check_dependencies,
    libraries.check_elf,
    libraries.check_macho,
    libraries.check_pe,
    process.check_elf,
    process.check_macho,
    python.check_unix,
    python.check_windows,
    shipped.check_drivers,
    shipped.check_dll_names,
    shipped.check_lfs_pointers,
)
