"""Comparing the GPU code that a build made with what its variant asked for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from wheelyard.errors import CheckFailedError
from wheelyard.gpu.compatibility import Code
from wheelyard.gpu.library import alternatives
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.toolkit import UNKNOWN
from wheelyard.gpu.workers import Workers
from wheelyard.project.variants import Variant
from wheelyard.report import ReportedFinding

_VENDORED = re.compile(r"[^/]+\.libs/")
_MEND = "Let the build take its list from CMAKE_CUDA_ARCHITECTURES, CUDAARCHS or TORCH_CUDA_ARCH_LIST."


def check_built_code(wheel: Path, variant: Variant) -> list[ReportedFinding]:
    """Missing code fails. More than was asked for only warns: static libraries bring their own, and parts drop it."""
    with Workers() as workers, scan_wheel(wheel, workers, scratch=wheel.parent) as scanned:
        groups = alternatives(each for each in scanned.libraries if not _VENDORED.match(each.member))
    if not groups:
        raise CheckFailedError(
            f"The build of {variant.name} made no library with CUDA code.",
            f"Turn the project's CUDA option on in tool.wheelyard.cuda.{variant.name}.config-settings or .environment.",
        )
    findings = []
    for group in groups:
        member = group[0].member
        built = {code for library in group for codes in library.container_codes for code in codes if code.kind != "lto"}
        toolkits = {replace(code, toolkit=UNKNOWN, zstd=False): code.toolkit for code in sorted(built)}
        if missing := variant.codes - toolkits.keys():
            raise CheckFailedError(
                f"{member} lacks {_listed(missing)}, which {variant.name} asks for. It has {_listed(toolkits)}.", _MEND
            )
        for code in sorted(variant.codes):
            if toolkits[code][0] not in (0, variant.toolkit.version[0]):
                raise CheckFailedError(
                    f"{code} in {member} is from CUDA {toolkits[code][0]}, and not from {variant.toolkit}.",
                    "Let the build take its compiler from CUDACXX or CUDA_HOME.",
                )
        if unasked := toolkits.keys() - variant.codes:
            message = f"{member} also has {_listed(unasked)}, which {variant.name} does not ask for."
            findings.append(ReportedFinding(rule="built-code", severity="warning", member=member, message=message))
    return findings


def _listed(codes: Iterable[Code]) -> str:
    return ", ".join(map(str, sorted(codes)))
