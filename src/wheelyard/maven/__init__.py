"""Wheels' native libraries as jars, in a Maven repository folder."""
