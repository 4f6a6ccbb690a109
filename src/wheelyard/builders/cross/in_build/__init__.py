"""Programs that a project's build starts. They are not part of wheelyard's own process."""
