"""Conan 2, in a private home."""
