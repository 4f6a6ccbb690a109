"""From a project to tested wheels."""
