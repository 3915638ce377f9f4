"""A conversation as plain lines in the terminal's own scrollback."""
