"""Libraries by their other names, and as a failed build shows that it lacks one."""

import subprocess

import pytest

from wheelyard.deps.before_all.installers import read_requests, write_installers
from wheelyard.deps.known import conda_spec
from wheelyard.deps.missing import advice_on_libraries
from wheelyard.toolchain.compilers.wrapper.common import without_machine_libraries


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("yaml", "yaml"),
        ("libyaml-dev", "yaml"),
        ("dep:generic/libyaml", "yaml"),
        ("dep:generic/openssl@3.4", "openssl =3.4"),
        ("dep:virtual/interface/blas", "openblas"),
        ("OpenSSL>=3.4", "openssl >=3.4"),
        ("libxml2=2.15.1=h1_0", "libxml2 2.15.1 h1_0"),
        ("xz", "liblzma-devel"),
        ("unheard-of 1.*", "unheard-of 1.*"),
    ],
)
def test_each_spelling_gives_conda_forges(text, spec):
    assert conda_spec(text)[0] == spec


def test_each_package_manager_is_noted_and_installs_nothing(tmp_path):
    write_installers(
        tmp_path, tmp_path / "notes", tmp_path / "prefix", had := ("libffi", "openssl", "bzip2", "libjpeg-turbo")
    )
    script = """
        sudo -E apt-get update && apt-get -y install libffi-dev=3.4 build-essential
        apk add --virtual deps openssl-dev swig; dnf -y remove zlib; yum install -y bzip2-devel cmake
        brew install libomp jpeg-turbo; brew --prefix openssl
    """
    done = subprocess.run(
        ["sh", "-ec", script],
        env={"PATH": f"{tmp_path}:/usr/bin"},
        capture_output=True,
        check=True,
        start_new_session=True,
    )
    assert done.stdout.decode().strip() == str(tmp_path / "prefix")
    requests = read_requests(tmp_path / "notes")
    assert (requests.libraries, requests.others) == (had, ("swig",))


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("a.c:1:10: fatal error: ffi.h: No such file or directory", '["libffi"]'),
        ("a.c:1:10: fatal error: 'yaml.h' file not found", '["yaml"]'),
        ("ld: cannot find -lpq: No such file or directory", '["libpq"]'),
        ("Error: pg_config executable not found.", '["libpq"]'),
        ("The headers or library files could not be found for jpeg,", '["libjpeg-turbo"]'),
        ("Please make sure the libxml2 and libxslt development packages are installed.", '["libxml2", "libxslt"]'),
        ('meson.build:98:13: ERROR: Dependency "geos" not found', '["geos"]'),
        ("a.c:1:10: fatal error: rare.h: No such file or directory", "If rare.h is a library's"),
    ],
)
def test_the_setting_is_read_from_the_failure(output, words):
    assert words in advice_on_libraries(output)


def test_another_failure_gets_no_such_advice():
    assert (
        advice_on_libraries("a.c:1:1: error: expected ';'\nPackage 'rare' was not found\nDependency geos found: NO")
        is None
    )


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("-L/usr/lib/../lib/x86_64-linux-gnu/hdf5/serial -L /usr/local/lib -L/opt/lib", "-L/opt/lib"),
        ("-Wl,-L/usr/lib64,--as-needed -Wl,-L,/usr/lib -Wl,-L,own", "-Wl,--as-needed -Wl,-L,own"),
        ("/usr/lib/x86_64-linux-gnu/libz.so.1 /usr/lib/libyaml-0.a own/libz.a", "-lz -lyaml-0 own/libz.a"),
    ],
)
def test_the_machines_libraries_are_dropped_however_they_are_named(given, kept):
    assert without_machine_libraries(given.split()) == kept.split()
