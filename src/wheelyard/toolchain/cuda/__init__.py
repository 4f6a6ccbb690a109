"""NVIDIA's compilers and tools."""
