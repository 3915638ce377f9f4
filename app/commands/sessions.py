"""`bosal sessions`."""

from argparse import ArgumentParser, Namespace

from bosal.app.console import say, say_json, when
from bosal.app.plain import table_lines
from bosal.engine.config import Config
from bosal.engine.runtime.engine import open_engine
from bosal.engine.views.transcript import Chat


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list").add_argument("--json", action="store_true")
    actions.add_parser("show").add_argument("id", nargs="?", default="latest")


async def run(arguments: Namespace, config: Config) -> int:
    async with open_engine(config) as engine:
        if arguments.action == "show":
            say(*(block.plain() for block in (await engine.sessions.read(arguments.id))[Chat].blocks))
        elif arguments.json:
            say_json(await engine.sessions.list())
        else:
            say(
                *table_lines((one.id, when(one.updated), one.status, one.title) for one in await engine.sessions.list())
            )
    return 0
