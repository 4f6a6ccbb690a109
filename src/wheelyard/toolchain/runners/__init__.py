"""Running a target's code on the build machine: natively, under QEMU or under Wine."""
