"""The policy is our own data, so that the audit works without auditwheel. These tests keep the two equal."""

import json
import platform
import re
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from wheelyard.audit.platforms import LEGACY_MANYLINUX, Platform
from wheelyard.audit.policy import android, libraries, manylinux
from wheelyard.audit.policy.symbols import first_glibc_with_symbol


def policies(kind):
    data = json.loads(files("auditwheel.policy").joinpath(f"{kind}-policy.json").read_text())
    return {tuple(map(int, row["name"].split("_")[1:])): row for row in data if row["name"] != "linux"}


def versions(row, arch):
    return {f"{family}_{version}" for family, listed in row["symbol_versions"][arch].items() for version in listed}


def test_tags_and_aliases():
    rows = policies("manylinux")
    assert max(rows) == manylinux.NEWEST_KNOWN
    assert {alias: glibc for glibc, row in rows.items() for alias in row["aliases"]} == LEGACY_MANYLINUX


def test_system_libraries():
    for glibc, row in policies("manylinux").items():
        assert manylinux.system_libraries(glibc) == set(row["lib_whitelist"]), row["name"]
    for row in policies("musllinux").values():
        tagged = Platform.parse(f"{row['name']}_x86_64")
        assert all(libraries.is_system_library(name, tagged) for name in row["lib_whitelist"])


def test_androids_libraries():
    for (api,), row in policies("android").items():
        assert android.system_libraries(api) == set(row["lib_whitelist"])


def test_each_tag_allows_the_same_symbol_versions():
    rows = policies("manylinux")
    for glibc, row in rows.items():
        for arch in row["symbol_versions"]:
            known = {v for other in rows.values() if arch in other["symbol_versions"] for v in versions(other, arch)}
            allowed = {version for version in known if manylinux.first_glibc_with(version, arch) <= glibc}
            assert allowed == versions(row, arch), (row["name"], arch)


def test_the_table_of_symbols_agrees_with_this_machines_glibc():
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("This machine has no glibc.")
    libc = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libc." in line)
    nm = ["nm", "-D", "--defined-only", libc, Path(libc).with_name("libm.so.6")]
    oldest = {}
    for name, minor in re.findall(r" [^A] (\w+)@+GLIBC_2\.(\d+)", subprocess.check_output(nm, text=True)):
        oldest[name] = min(int(minor), oldest.get(name, 99))
    assert len(oldest) > 3000
    listed = {name: first_glibc_with_symbol(name, platform.machine()) for name in oldest}
    # Every tag from 2_17 on has the older ones, whichever library they began in.
    wrong = {name: since for name, since in listed.items() if max(since or (), (2, 17)) != (2, max(oldest[name], 17))}
    assert wrong == {}
