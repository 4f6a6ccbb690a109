"""GCC for manylinux, set up as the gcc-toolset of the manylinux images is."""
