"""What runs on the target's Python, with only the standard library of Python 3.10.

These files are copied into kits and into cibuildwheel's builds, where their folder is on sys.path.
"""
