"""What runs inside cibuildwheel's build, with only the standard library of Python 3.10."""
