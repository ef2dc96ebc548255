"""Real services under load, with and without memgov; docs/dev/harmless.md has the method."""
