"""Facts about snapshots of the workspace."""
