"""A wheel's software bill of materials, in CycloneDX, where PEP 770 puts it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.utils import canonicalize_name

from wheelyard.audit.outside import Outside, outside_properties
from wheelyard.toolchain.cuda.toolkits import TOOLKITS
from wheelyard.toolchain.cuda.tools import NVCC
from wheelyard.toolchain.package import NativePackage
from wheelyard.wheel import WheelName

# The tools that shape the wheel's bytes, and their registry. Those that only test it are left out, or the same
# build would give other bytes with --no-test.
_TOOLCHAIN = {
    **dict.fromkeys(("ziglang", "cmake", "ninja", "auditwheel", "patchelf", "delocate", "delvewheel"), "pypi"),
    **{pin.project: "pypi" for toolkit in TOOLKITS for pin in (*toolkit.libraries, NVCC)},
    **dict.fromkeys(
        ("llvm-tools", "cuda-nvcc", "gcc", "gcc (for nvcc)", "clang (for CUDA)", "gfortran", "rust"), "conda"
    ),
    "cibuildwheel": "pypi",
    "wheelyard": "generic",
}


def software_bill(
    name: WheelName, compiler_target: str, packages: Sequence[NativePackage], tools: Mapping[str, str], outside: Outside
) -> bytes:
    """It has no time and no serial number, so that builds stay reproducible."""
    wheel = _component("library", "pypi", canonicalize_name(name.distribution), name.version, file_name=str(name))
    libraries = [*map(_library, packages)]
    toolchain = [
        _component("application", registry, tool.partition(" ")[0], tools[tool])
        for tool, registry in _TOOLCHAIN.items()
        if tool in tools
    ]
    if own := tools.get("cc"):
        toolchain.append({"type": "application", "name": own})
    bill = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": wheel,
            "tools": {"components": toolchain},
            "properties": [
                {"name": "wheelyard:compiler-target", "value": compiler_target},
                *outside_properties(outside),
            ],
        },
        "components": libraries,
        "dependencies": [{"ref": wheel["bom-ref"], "dependsOn": [library["bom-ref"] for library in libraries]}],
    }
    return (json.dumps(bill, indent=2) + "\n").encode()


def _component(kind: str, registry: str, name: str, version: str, **qualifiers: str) -> dict[str, object]:
    purl = f"pkg:{registry}/{quote(name)}@{quote(version)}"
    if qualifiers:
        purl += "?" + "&".join(f"{key}={quote(value)}" for key, value in qualifiers.items())
    return {"type": kind, "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _library(package: NativePackage) -> dict[str, object]:
    component = _component("library", package.origin, package.name, package.version, **package.qualifiers)
    if package.part:
        purl = f"{component['purl']}#{package.part}"
        component |= {"bom-ref": purl, "name": package.part, "purl": purl}
    return component | _licenses(package)


def _licenses(package: NativePackage) -> dict[str, object]:
    try:
        expression = canonicalize_license_expression(" AND ".join(f"({text})" for text in package.licenses))
    except InvalidLicenseExpression:
        return {"licenses": [{"license": {"name": text}} for text in package.licenses]}
    return {"licenses": [{"expression": package.licenses[0] if len(package.licenses) == 1 else expression}]}
