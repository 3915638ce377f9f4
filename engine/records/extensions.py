"""Facts about skills and hooks."""
