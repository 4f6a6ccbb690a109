"""Test kits, which take a wheel's tests to real hardware."""
