"""Splitting CUDA wheels per compute capability."""
