"""The subcommands. Each is a module with `configure(parser)` and `async run(arguments, config)`, loaded on use."""

COMMANDS = {
    "approvals": "decide what waits for you",
    "doctor": "check the set-up, and say how to mend it",
    "sessions": "stored conversations",
    "trust": "review what this project's files ask for",
}
