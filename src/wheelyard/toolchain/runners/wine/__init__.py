"""Running a Windows CPython under Wine."""
