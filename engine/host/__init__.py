"""The machine: paths, processes, the sandbox and snapshots."""
