"""Rust, for maturin and setuptools-rust."""
