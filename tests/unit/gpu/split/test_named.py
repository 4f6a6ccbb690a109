import pytest
from packaging.metadata import Metadata

from support.fatbins import container, gpu_library
from support.splits import (
    LIBRARY,
    contents,
    cross_library,
    dist_info_file,
    gpu_wheel,
    kept,
    manifest_of,
    members_of,
    wheels_in,
)
from support.wheels import DIST_INFO, MANYLINUX, extension, findings_of, library, make_wheel
from wheelyard import BadInputError, audit_wheel, split_wheels

LINUX = {"sys_platform": "linux", "platform_machine": "x86_64"}
WINDOWS = {"sys_platform": "win32", "platform_machine": "AMD64"}
MACOS = {"sys_platform": "darwin", "platform_machine": "arm64"}
DESCRIBED = (
    "Metadata-Version: 2.4\nName: demo\nVersion: {}\nSummary: Zoë's 日本\nAuthor: Zoë\n"
    "License: First line\n        \n        Third: line\nLicense-File: deep/COPYING\nRequires-Python: >=3.9\n"
    'Provides-Extra: plot\nRequires-Dist: pillow; extra == "plot"\nRequires-Dist: numpy\n{}'
    "\n# Démo\n\nName: not a field\n\n\tindented\u2028\n"
)


def split(folder, *wheels, arch="8.6", **options):
    """The outputs by their file names, without the usual tags; and the notes."""
    result = split_wheels(wheels, folder / "out", architectures=[arch] if arch else [], layout="named", **options)
    names = (each.path.name.removesuffix(".whl").removesuffix(f"-{MANYLINUX}") for each in result.wheels)
    return dict(zip(names, (each.path for each in result.wheels), strict=True)), "\n".join(result.notes)


def metadata_of(wheel):
    return Metadata.from_email(dist_info_file(wheel, "METADATA"), validate=True)


def required(wheel, platform=LINUX, extra=""):
    environment = platform | {"extra": extra}
    requirements = metadata_of(wheel).requires_dist or []
    return {f"{r.name}{r.specifier}" for r in requirements if not r.marker or r.marker.evaluate(environment)}


def payload(wheel):
    return {name for name in members_of(wheel) if ".dist-info/" not in name}


def cpu_wheel(folder, files=None, *, tag=MANYLINUX, fields="", **options):
    metadata = {f"{DIST_INFO}/METADATA": f"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n{fields}"}
    return make_wheel(folder / "cpu", {"demo/__init__.py": ""} | metadata | (files or {}), tag=tag, **options)


def test_extras_pick_parts_that_require_the_common_wheel(tmp_path):
    wheel = gpu_wheel(tmp_path, ("sm_80", "sm_90"), files={"demo/libhost.so": library()}, requires=["numpy>=2"])
    made, notes = split(tmp_path, wheel, arch=None)
    common, part = made["demo-1.0"], made["demo_sm90-1.0"]
    assert (list(made), notes) == (["demo-1.0", "demo_sm80-1.0", "demo_sm90-1.0"], "")
    assert (payload(common), payload(part)) == ({"demo/__init__.py", "demo/libhost.so"}, {LIBRARY})
    assert kept(members_of(wheel)[LIBRARY], members_of(part)[LIBRARY]) == ["sm_90"]
    assert metadata_of(common).provides_extra == ["sm80", "sm90"]
    assert required(common, LINUX, "sm90") == {"numpy>=2", "demo-sm90==1.0"}
    assert required(common) == required(common, WINDOWS, "sm90") == {"numpy>=2"}
    assert required(part) == {"demo==1.0"}
    assert [each["extra"] for each in manifest_of(common)["parts"]] == ["sm80", "sm90"]
    assert (manifest_of(common)["elsewhere"], manifest_of(part)["elsewhere"]) == ([LIBRARY], ["demo/libhost.so"])


@pytest.mark.parametrize("local", [False, True])
def test_platforms_and_variants_give_one_consistent_set(tmp_path, zig, local):
    def variant(major, entries, more="", **options):
        version = f"1.0+cu{major}" if local else "1.0"
        code = container(*entries, toolkit=(major, 0))
        files = {
            f"demo-{version}.dist-info/METADATA": DESCRIBED.format(version, f"Requires-Dist: runtime{major}\n{more}"),
            f"demo-{version}.dist-info/licenses/deep/COPYING": "Terms",
            f"demo-{version}.data/scripts/tool": "#!/bin/sh\n",
        }
        if options:
            files |= {LIBRARY: None, "demo/gpu.dll": cross_library(zig, "x86_64-windows-gnu", code)}
        return gpu_wheel(tmp_path / str(major), code, files=files, version=version, **options)

    wheels = [
        variant(12, ["sm_70", "sm_86"]),
        variant(13, ["sm_86", "sm_120"]),
        variant(12, ["sm_86", "sm_90"], "Requires-Dist: colorama\n", tag="py3-none-win_amd64"),
    ]
    made, _ = split(tmp_path, *wheels, arch=None)
    common, part = made["demo-1.0"], made["demo_cu13_sm120-1.0"]
    assert dist_info_file(common, "METADATA") == dist_info_file(made["demo-1.0-py3-none-win_amd64"], "METADATA")
    before, after = metadata_of(wheels[0]), metadata_of(common)
    for field in ("description", "summary", "author", "license", "license_files", "requires_python"):
        assert getattr(after, field) == getattr(before, field)
    assert set(after.provides_extra) == {"plot", "cu12-sm70", "cu12-sm86", "cu12-sm90", "cu13-sm86", "cu13-sm120"}
    assert required(common, LINUX, "plot") == {"numpy", "pillow"}
    assert required(common, LINUX, "cu12-sm86") == {"numpy", "demo-cu12-sm86==1.0"}
    assert required(common, WINDOWS, "cu13-sm86") == {"numpy", "runtime12", "colorama"}
    assert required(part) == {"demo==1.0", "runtime13"}
    assert (metadata_of(part).license, dist_info_file(part, "licenses/deep/COPYING")) == (before.license, b"Terms")
    assert payload(common) == {"demo/__init__.py", "demo-1.0.data/scripts/tool"}
    split(tmp_path / "reversed", *reversed(wheels), arch=None)
    assert wheels_in(tmp_path / "reversed/out") == wheels_in(tmp_path / "out")


def test_a_part_has_a_data_folder_of_its_own_name(tmp_path):
    files = {LIBRARY: None, "demo-1.0.data/platlib/libgpu.so": gpu_library(container("sm_86", "sm_90"))}
    made, _ = split(tmp_path, gpu_wheel(tmp_path, files=files))
    assert payload(made["demo_sm86-1.0"]) == {"demo_sm86-1.0.data/platlib/libgpu.so"}


def test_glibc_and_musl_each_get_a_common_wheel(tmp_path):
    made, _ = split(tmp_path, gpu_wheel(tmp_path), gpu_wheel(tmp_path, tag="py3-none-musllinux_1_2_x86_64"))
    assert {"demo-1.0", "demo-1.0-py3-none-musllinux_1_2_x86_64"} < set(made)


@pytest.mark.parametrize("extra", ["sm86", "cu12-sm86"])
def test_a_base_that_has_the_extras_is_copied_byte_for_byte(tmp_path, extra):
    base = cpu_wheel(
        tmp_path, fields=f'Provides-Extra: {extra}\nRequires-Dist: demo-{extra}==1.0; extra == "{extra}"\n'
    )
    made, _ = split(tmp_path, gpu_wheel(tmp_path, files={"demo/more.py": ""}), bases=[base])
    assert made["demo-1.0"].read_bytes() == base.read_bytes()
    assert payload(made[f"demo_{extra.replace('-', '_')}-1.0"]) == {LIBRARY, "demo/more.py"}


def test_bases_gain_the_extras_even_where_there_is_no_gpu_wheel(tmp_path):
    tag = "py3-none-macosx_11_0_arm64"
    bases = [cpu_wheel(tmp_path, {"demo/cpu.py": ""}), cpu_wheel(tmp_path, tag=tag, fields="Requires-Dist: metal\n")]
    made, _ = split(tmp_path, gpu_wheel(tmp_path, requires=["runtime"]), bases=bases)
    common = made["demo-1.0"]
    assert dist_info_file(common, "METADATA") == dist_info_file(made[f"demo-1.0-{tag}"], "METADATA")
    assert (required(common, LINUX, "sm86"), required(common, MACOS, "sm86")) == ({"demo-sm86==1.0"}, {"metal"})
    assert payload(common) == {"demo/__init__.py", "demo/cpu.py"}
    assert required(made["demo_sm86-1.0"]) == {"demo==1.0", "runtime"}


@pytest.mark.parametrize(
    ("make_base", "message"),
    [
        (lambda folder: cpu_wheel(folder, {"demo/__init__.py": "cpu"}), r"demo/__init__\.py is in both .* differ"),
        (lambda folder: cpu_wheel(folder, tag="py3-none-win_amd64"), "No --base has the platform"),
        (lambda folder: make_wheel(folder, tag=MANYLINUX, version="2.0"), "demo 1.0, demo 2.0"),
        (lambda folder: cpu_wheel(folder, {f"{DIST_INFO}/METADATA": "Name: demo\n"}), "no Metadata-Version"),
        (lambda folder: cpu_wheel(folder, fields="Requires-Dist: a b\n"), "bad Requires-Dist"),
        (lambda folder: gpu_wheel(folder / "copy"), "already holds the GPU code"),
    ],
)
def test_a_base_that_does_not_belong_is_refused(tmp_path, make_base, message):
    with pytest.raises(BadInputError, match=message):
        split(tmp_path, gpu_wheel(tmp_path), bases=[make_base(tmp_path)])
    assert contents(tmp_path / "out") == []


def test_the_common_wheel_never_replaces_its_input(tmp_path):
    wheel = gpu_wheel(tmp_path / "out")
    original = wheel.read_bytes()
    with pytest.raises(BadInputError, match="would replace its input"):
        split(tmp_path, wheel)
    assert (contents(wheel.parent), wheel.read_bytes()) == ([wheel.name], original)


@pytest.mark.parametrize("how", ["linked", "loaded"])
def test_a_common_wheel_that_cannot_work_alone_is_told_and_has_no_new_finding(tmp_path, how):
    if how == "linked":
        files = {"demo/m.so": extension(needs=["libgpu.so"], runpath="$ORIGIN")}
    else:
        files = {"demo/__init__.py": "import ctypes; ctypes.CDLL('libgpu.so')"}
    wheel = gpu_wheel(tmp_path, files=files)
    made, notes = split(tmp_path, wheel)
    assert f"lacks {LIBRARY}, which the package seems to need" in notes
    for output in made.values():
        assert set(findings_of(audit_wheel(output))) <= set(findings_of(audit_wheel(wheel)))


def test_python_code_that_variants_do_not_share_goes_to_the_parts_and_is_told(tmp_path):
    wheels = [
        gpu_wheel(tmp_path / str(major), container("sm_86", toolkit=(major, 0)), files={"demo/cuda.py": str(major)})
        for major in (12, 13)
    ]
    made, notes = split(tmp_path, *wheels)
    assert members_of(made["demo_cu13_sm86-1.0"])["demo/cuda.py"] == b"13"
    assert "lacks demo/cuda.py" in notes
