"""Fetching pinned tools from PyPI, conda-forge and Debian."""
