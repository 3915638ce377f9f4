"""A workspace's stored conversations."""

from bosal.engine.journal.journal import Journal
from bosal.engine.records.base import Record, UsageError
from bosal.engine.records.facts import Opened, Renamed, Said, TurnEnded, TurnStarted
from bosal.engine.records.text import one_line
from bosal.engine.views.fold import State


class Summary(Record, frozen=True, omit_defaults=False):
    id: str
    title: str
    started: float
    updated: float
    status: str  # how its last turn ended, or `open` if that is running, waiting or was cut off


class Sessions:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def list(self) -> list[Summary]:
        """Newest first."""
        select = self._journal.select
        names = {row.conversation: row.fact for row in await select(Renamed, only="last")}
        latest = {row.conversation: row for row in await select(TurnStarted, TurnEnded, only="last")}
        children = {row.conversation for row in await select(Opened, having=("parent", None))}
        summaries = []
        for first in await select(Said, only="first"):
            assert isinstance(first.fact, Said)
            if first.conversation in children:
                continue
            name, last = names.get(first.conversation), latest.get(first.conversation, first)
            title = name.title if isinstance(name, Renamed) else one_line(first.fact.text)
            status = last.fact.status if isinstance(last.fact, TurnEnded) else "open"
            summaries.append(Summary(first.conversation, title, first.at, last.at, status))
        return sorted(summaries, key=lambda summary: -summary.updated)

    async def find(self, name: str) -> str:
        """The id that `name` stands for: `latest`, an id, or the start of one."""
        ids = [summary.id for summary in await self.list()]
        if not ids:
            raise UsageError("This workspace has no stored conversation. Start one, or choose another with --cwd.")
        matches = ids[:1] if name == "latest" else [one for one in ids if name and one.startswith(name)]
        if len(matches) != 1:
            problem = f"fits {len(matches)} conversations" if matches else "names no conversation of this workspace"
            raise UsageError(f"{name!r} {problem}. See `bosal sessions list`.")
        return matches[0]

    async def read(self, name: str) -> State:
        """A conversation as it stands, also while another process drives it."""
        return (await self._journal.log(await self.find(name))).state
