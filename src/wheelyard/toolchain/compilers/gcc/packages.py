"""Which packages of conda-forge make each GCC."""

from __future__ import annotations

from wheelyard.toolchain.fetch.conda import Wanted

# 14 is the compiler of the manylinux_2_28 images. Unless they are named, the runtimes are the newest release's.
_X86_64 = tuple(f"{name} 14.3.*" for name in ("gxx_impl_linux-64", "libgcc", "libgomp", "libstdcxx"))
# A CPU with no environment for Fortran has it in GCC's; so has a glibc with no sysroot of its own.
CONDA_ENVIRONMENTS = {
    "gcc-x86_64": [Wanted("linux-64", (*_X86_64, "sysroot_linux-64 2.28.*"))],
    "gcc-aarch64": [Wanted("linux-64", ("gxx_impl_linux-aarch64 14.3.*", "sysroot_linux-aarch64 2.28.*"))],
    # One package with all its parts, and glibc 2.17.
    "gcc-ppc64le": [Wanted("linux-64", ("gcc_bootstrap_linux-ppc64le 13.4.*",), alone=True)],
    "gfortran-x86_64": [Wanted("linux-64", ("gfortran_impl_linux-64 14.3.*", "libgfortran5 14.3.*"), alone=True)],
    "gfortran-aarch64": [Wanted("linux-64", ("gfortran_impl_linux-aarch64 15.2.*",), alone=True)],
    "sysroot-2.17-x86_64": [Wanted("linux-64", ("sysroot_linux-64 2.17.*",))],
    "sysroot-2.17-aarch64": [Wanted("linux-64", ("sysroot_linux-aarch64 2.17.*",))],
}
