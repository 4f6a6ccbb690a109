"""Calling a project's PEP 517 backend."""
