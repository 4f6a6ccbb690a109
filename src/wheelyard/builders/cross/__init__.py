"""The cross builder: every target from one x86_64 Linux machine."""
