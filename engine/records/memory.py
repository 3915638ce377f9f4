"""Facts about memory."""
