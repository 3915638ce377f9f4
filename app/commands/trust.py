"""`bosal trust`: shows what a project's file asks for, and trusts that content."""

import sys
from argparse import ArgumentParser, Namespace

from bosal.app.keyboard import agrees
from bosal.engine.config import Config, revoke, trust
from bosal.engine.records.base import UsageError
from bosal.engine.records.text import printable


def configure(parser: ArgumentParser) -> None:
    parser.description = "Shows what this project's .bosal.toml asks for, and trusts it until it changes."
    parser.add_argument("--revoke", action="store_true", help="take the trust back")
    parser.add_argument("--yes", action="store_true", help="trust it without asking")


async def run(arguments: Namespace, config: Config) -> int:
    path = printable(str(config.project.path))
    if arguments.revoke:
        print(f"{path} is no longer trusted." if revoke(config) else f"{path} was not trusted.")
        return 0
    if not config.requests:
        reason = f"{path} only tightens settings" if config.project.content else "this project has no settings"
        print(f"Nothing to trust: {reason}.")
        return 0
    print(f"{path} asks to:", *(f"  - {request}" for request in config.requests), sep="\n")
    if config.trusted:
        print("You trust this content already. `bosal trust --revoke` takes that back.")
        return 0
    if not arguments.yes and not _agrees():
        print("Not trusted.")
        return 1
    trust(config)
    print("Trusted until the file changes.")
    return 0


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("There is no terminal to ask on, so nothing was trusted. To trust this, add --yes.")
    return agrees("Trust it?")
