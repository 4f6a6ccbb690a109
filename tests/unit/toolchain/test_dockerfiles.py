"""The packaged Dockerfiles."""

from wheelyard.toolchain.containers.engine import dockerfile_folder


def test_the_folder_for_ppc64le_is_a_copy_of_that_for_aarch64():
    source, copy = (
        {path.name: path.read_bytes() for path in dockerfile_folder(name).iterdir()} for name in ("aarch64", "ppc64le")
    )
    assert copy == source, "Edit docker/aarch64/, then run: cp docker/aarch64/* docker/ppc64le/"
