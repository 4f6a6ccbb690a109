"""Copying the libraries that a wheel needs into it."""
