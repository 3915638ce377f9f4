"""One task with nobody watching: the answer on stdout, progress on stderr."""
