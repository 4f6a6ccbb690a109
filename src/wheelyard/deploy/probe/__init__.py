"""Describing a machine."""
