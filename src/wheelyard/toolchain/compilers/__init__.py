"""The compilers of a target, and the files that tell build systems of them."""
