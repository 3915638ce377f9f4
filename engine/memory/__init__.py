"""What is remembered between conversations."""
