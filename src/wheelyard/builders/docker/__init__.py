"""The docker builder: the cross builder in a container."""
