"""The slash commands, defined once for the TUI, its command palette and the REPL."""
