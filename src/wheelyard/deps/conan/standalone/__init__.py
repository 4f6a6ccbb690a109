"""What is copied into cibuildwheel's build, and so has only the standard library of Python 3.10."""
