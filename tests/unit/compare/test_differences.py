"""What counts as lost, changed and added between two sets of wheels."""

import functools
import itertools

import pytest

from support.splits import gpu_wheel
from support.wheels import MANYLINUX, compile_c, extension, library, make_wheel
from wheelyard import compare_wheels, split_wheels
from wheelyard.compare.names import library_name

LINUX = "cp311-cp311-manylinux_2_28_x86_64"
MAC = "cp311-cp311-macosx_11_0_arm64"
INIT = "void *PyInit_m(void) { return 0; }"
PARALLEL = "void __kmpc_fork_call(void); void *PyInit_m(void) { __kmpc_fork_call(); return 0; }"


@pytest.fixture
def compare(tmp_path):
    """Each side is a list of tags, or the options of one wheel. It gives what happened to each id."""
    numbers = itertools.count()

    def compare(before, now, **options):
        folder = tmp_path / str(next(numbers))
        for side, wheels in (("before", before), ("now", now)):
            for each in [{"tag": tag} for tag in wheels] if isinstance(wheels, list) else [{"tag": LINUX} | wheels]:
                make_wheel(folder / side, **each)
        result = compare_wheels(folder / "now", folder / "before", **options)
        assert result.passed != any(each.lost and not each.accepted for each in result.differences)
        return {each.id: each.change for each in result.differences if each.kind != "size"}

    return compare


def exporting(*names):
    return library(source="".join(f"void {name}(void) {{}}" for name in names))


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        ([LINUX, "cp311-cp311-musllinux_1_2_x86_64"], [LINUX], {"platform:musllinux-x86_64": "lost"}),
        ([LINUX], [LINUX, "cp311-cp311-win32"], {"platform:windows-x86": "added"}),
        (["cp311-cp311-macosx_10_9_universal2"], [MAC], {"platform:macos-x86_64": "lost"}),
        (["cp313-cp313-win32", "cp313-cp313t-win32"], ["cp313-cp313-win32"], {"python:3.13t": "lost"}),
        (["pp310-pypy310_pp73-win32", "cp310-cp310-win32"], ["cp310-cp310-win32"], {"python:pypy3.10": "lost"}),
        (["cp315-abi3-win32"], ["cp315-cp315-win32"], {"python:future": "lost"}),
        (["cp315-abi3.abi3t-win32"], ["cp315-abi3-win32"], {"python:3.15t": "lost"}),
        (["cp316-cp316t-win32", "cp315-cp315t-win32"], ["cp315-abi3t-win32"], {}),
        (["cp313-cp313-android_21_arm64_v8a"], ["cp313-cp313-android_24_arm64_v8a"], {"floor:android": "lost"}),
        (
            ["cp313-cp313-ios_13_0_arm64_iphoneos", "cp313-cp313-ios_13_0_arm64_iphonesimulator"],
            ["cp313-cp313-ios_13_0_arm64_iphoneos"],
            {"platform:ios-arm64_iphonesimulator": "lost"},
        ),
        (["cp314-cp314-win32", "cp315-cp315-win32"], ["cp314-abi3-win32"], {"python:future": "added"}),
        (["cp311-cp311-manylinux2014_x86_64"], [LINUX], {"floor:glibc": "lost"}),
        ([LINUX], ["cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64"], {"floor:glibc": "changed"}),
        ([LINUX], ["cp311-cp311-linux_x86_64"], {"floor:glibc": "lost"}),
        (["cp311-cp311-linux_x86_64"], [LINUX], {}),
        ([MAC, "cp311-cp311-macosx_14_0_arm64"], ["cp311-cp311-macosx_14_0_arm64"], {"floor:macos": "lost"}),
    ],
)
def test_platforms_pythons_and_floors(compare, before, now, expected):
    assert compare(before, now) == expected


def test_modules_files_and_entry_points(compare):
    before = {
        "demo/m.cpython-311-x86_64-linux-gnu.so": extension(),
        "demo/fast.so": extension("fast"),
        "demo/fast.py": "",
        "demo/sub/__init__.py": "",
        "demo/table.dat": "",
        "demo/m.c": "",
        "demo-1.0.data/platlib/demo/moved.py": "",
        "demo-1.0.dist-info/entry_points.txt": "[console_scripts]\nDemo = demo:main\n",
    }
    now = {"demo/m.abi3.so": extension(), "demo/fast.py": "", "demo/moved.py": "", "demo/new.py": ""}
    assert compare({"files": before}, {"files": now}) == {
        "module:demo.fast": "lost",
        "module:demo.sub": "lost",
        "module:demo.new": "added",
        "file:demo/table.dat": "lost",
        "file:demo/m.c": "changed",
        "entry-point:console_scripts:Demo": "lost",
    }


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("geos_c", "libgeos_c-abcdd5fa.so.1.19.2 libgeos_c.1.20.5.dylib geos_c-6dd9fd915eef8a7928285416bef1e666.dll"),
        ("yaml", "libyaml-0-1a2b3c4d.so.2.0.9 @rpath/libyaml-0.2.dylib"),
        ("crypto", "libcrypto-3-x64.dll libcrypto.so.3"),
        ("openmp", "libgomp-a34b3233.so.1.0.0 libomp.dylib VCOMP140.DLL libiomp5md.dll libomp140.x86_64.dll"),
        ("c++-runtime", "libstdc++-6.dll msvcp140_1.dll libc++.1.dylib"),
        ("openblas", "libscipy_openblas64_-56d6093b.so libopenblasp-r0-34a18dc3.3.7.so"),
    ],
)
def test_a_library_has_one_name(name, files):
    assert {library_name(file) for file in files.split()} == {name}


def test_vendored_libraries(compare):
    def vendoring(*names):
        return {"files": {f"demo.libs/{name}": exporting(f"of_{len(name)}") for name in names}}

    before = vendoring("liba-0123abcd.so.1", "libb-0123abcd.so.1", "libpng15.so", "libstdc++-0123abcd.so.6")
    assert compare(before, vendoring("liba-4567cdef.so.2.1", "libpng16.so")) == {
        "library:b": "lost",
        "library:png15": "changed",
        "library:c++-runtime": "changed",
    }


def test_a_library_may_move_into_a_module_or_out_of_it_but_not_out_of_the_wheel(compare):
    calling = "void parse(void); void *PyInit_m(void) { parse(); return 0; }"
    shared = {"m.so": library(source=calling, needs=["libp.so.1"]), "demo.libs/libp.so.1": exporting("parse")}
    static = {"m.so": exporting("PyInit_m", "parse")}
    assert compare({"files": shared}, {"files": static}) == {"library:p": "changed"}
    assert compare({"files": static}, {"files": shared}) == {"library:p": "added", "symbol:m:(moved)": "changed"}
    assert compare({"files": shared}, {"files": {"m.so": shared["m.so"]}}) == {"library:p": "lost"}


def test_a_driver_that_is_no_longer_used(compare):
    before = {"files": {"m.so": extension(needs=["libcuda.so.1", "libm.so.6"])}}
    assert compare(before, {"files": {"m.so": extension()}}) == {"library:cuda": "lost"}


def test_only_c_symbols_and_a_modules_entry_are_lost(compare):
    noise = ("_ZNSt6vectorIiSaIiEE9push_backERKi", "_ZN4demo3sumIiEEvT_", "__cxa_throw", "_Unwind_Resume", "_private")
    before = {
        "demo/libcore.so.1": exporting("demo_open", "demo_close", "_ZN4demo4Tree4growEv", *noise),
        "demo/libquiet.so": exporting("kept", "_ZN4demo4nameB5cxx11Ev", *noise),
        "demo/m.abi3.so": extension(),
    }
    now = {
        "demo/libcore.so.2": exporting("demo_open"),
        "demo/libquiet.so": exporting("kept", "_ZN4demo4nameEv"),
        "demo/m.abi3.so": library(source="static int unused;"),
    }
    assert compare({"files": before}, {"files": now}) == {
        "symbol:core:demo_close": "lost",
        "symbol:core:(c++)": "changed",
        "symbol:demo.m:PyInit_m": "lost",
    }


def test_a_modules_helpers_may_go_in_a_new_version(compare):
    kept = ("PyInit_m", *(f"helper{number}" for number in range(30)))
    before = {"files": {"m.so": exporting(*kept, "helper", "for_ctypes"), "api.py": "library.for_ctypes()"}}
    now = {"files": {"m.so": exporting(*kept), "api.py": ""}}
    assert compare(before, now) == {"symbol:m:for_ctypes": "lost", "symbol:m:helper": "lost"}
    assert compare(before, now | {"version": "2"}) == {"symbol:m:for_ctypes": "lost", "symbol:m:(internal)": "changed"}


@pytest.fixture(scope="module")
def mac(zig):
    """The files of macOS wheels, by how they come by OpenMP."""

    def compiled(source, *flags, **files):
        compiler = functools.partial(zig, "cc", "-target", "aarch64-macos", "-shared", "-nostdlib")
        return compile_c(
            source, *flags, files={f"{name}.dylib": data for name, data in files.items()}, compiler=compiler
        )

    runtime = compiled("void __kmpc_fork_call(void) {}", "-Wl,-install_name,@rpath/libomp.dylib")
    linked = compiled(PARALLEL, "{}/omp.dylib", omp=runtime)
    serial, held = compiled(INIT), {"demo/.dylibs/libomp.dylib": runtime}
    stripped = 'void *PyInit_m(void) { return "KMP_ALL_THREADPRIVATE"; }'
    return {
        "vendored": {"demo/m.so": linked} | held,
        "the machine's": {"demo/m.so": linked},
        "imported": {"demo/m.so": compiled(PARALLEL, "-Wl,-undefined,dynamic_lookup")},
        "static": {"demo/m.so": compiled(PARALLEL + "void __kmpc_fork_call(void) {}")},
        "static and stripped": {"demo/m.so": compiled(stripped, "-s")},
        "none": {"demo/m.so": serial},
        "held and unused": {"demo/m.so": serial} | held,
    }


@pytest.mark.parametrize("now", ["none", "held and unused"])
@pytest.mark.parametrize("before", ["vendored", "the machine's", "imported", "static", "static and stripped"])
def test_a_mac_wheel_that_lost_its_openmp(compare, mac, before, now):
    assert compare({"tag": MAC, "files": mac[before]}, {"tag": MAC, "files": mac[now]}) == {"library:openmp": "lost"}


@pytest.mark.parametrize(
    ("before", "now", "change"),
    [
        ("static", "vendored", "changed"),
        ("vendored", "static and stripped", "changed"),
        ("the machine's", "vendored", "changed"),
        ("vendored", "the machine's", "lost"),
        ("none", "vendored", "added"),
    ],
)
def test_openmp_from_another_place(compare, mac, before, now, change):
    assert compare({"tag": MAC, "files": mac[before]}, {"tag": MAC, "files": mac[now]}) == {"library:openmp": change}


def test_another_openmp_runtime_is_no_loss(compare):
    def using(runtime, entry):
        module = library(source=PARALLEL.replace("__kmpc_fork_call", entry), needs=[runtime])
        return {"files": {"m.so": module, f"demo.libs/{runtime}": exporting(entry)}}

    gnu, llvm = using("libgomp-0123abcd.so.1", "GOMP_parallel"), using("libomp-4567cdef.so", "__kmpc_fork_call")
    assert compare(gnu, llvm) == {"library:openmp": "changed"}


def test_a_new_platform_is_set_beside_the_nearest(compare):
    before = {"files": {"a.py": "", "x.lib": "", "libx.so": exporting("f"), "demo.libs/libv.so": library()}}
    now = {"tag": "cp311-cp311-manylinux_2_31_aarch64", "files": {"libx.so": exporting("g")}}
    assert compare(before, now) == {
        "platform:linux-x86_64": "lost",
        "platform:linux-aarch64": "added",
        "module:a": "lost",
        "library:v": "changed",
        "file:x.lib": "changed",
    }


def test_requirements(compare):
    def metadata(*lines):
        return {"files": {"demo-1.0.dist-info/METADATA": "\n".join(["Name: demo", *lines, ""])}}

    before = metadata(
        "Requires-Python: >=3.9",
        *("Provides-Extra: plot", "Provides-Extra: test"),
        *("Requires-Dist: Num_Py>=1", "Requires-Dist: gone", "Requires-Dist: nose; extra == 'test'"),
        *("Requires-Dist: old; python_version < '3.10'", "Requires-Dist: win; sys_platform == 'win32'"),
    )
    now = metadata("Requires-Python: >=3.10", "Provides-Extra: test", "Requires-Dist: num-py>=2", "Requires-Dist: new")
    assert compare(before, now) == {
        "floor:python": "changed",
        "extra:plot": "lost",
        "requirement:gone": "lost",
        "requirement:num-py": "changed",
        "requirement:new": "added",
        "requirement:test:nose": "changed",
    }
    assert compare(before | {"tag": MANYLINUX}, now | {"tag": MANYLINUX})["floor:python"] == "lost"


@pytest.mark.parametrize("layout", ["named", "drop-in"])
def test_gpu_parts_belong_to_their_project(tmp_path, layout):
    whole = gpu_wheel(tmp_path / "whole")
    split_wheels([whole], architectures=["7.5", "8.6"], layout=layout, output=tmp_path / "two")
    split_wheels([whole], architectures=["8.6"], layout=layout, output=tmp_path / "one")

    def losses(now, before):
        return {each.id for each in compare_wheels(tmp_path / now, tmp_path / before).differences if each.lost}

    assert losses("two", "two") == losses("two", "one") == losses("two", "whole") == set()
    assert losses("one", "two") - {"extra:sm75"} == {"part:sm75"}


@pytest.mark.parametrize(("own", "expected"), [("", {}), ("import os\n", {"module:stubs": "lost"})])
def test_a_file_that_only_delvewheel_wrote_is_no_loss(compare, own, expected):
    patch = '"""""" # start delvewheel patch\r\nimport os\r\n# end delvewheel patch\r\n'
    assert compare({"files": {"stubs/__init__.py": (patch + own).encode()}}, {"files": {}}) == expected
