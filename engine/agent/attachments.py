"""Reads the files that a message names with `@`."""

import re

from bosal.engine.agent.agent import Agent
from bosal.engine.agent.gate import judge
from bosal.engine.host.paths import resolve
from bosal.engine.records.base import BosalError
from bosal.engine.records.facts import Fact, Noticed
from bosal.engine.records.messages import Image
from bosal.engine.tools.catalogue import TOOLS

MAX_FILES = 20

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]{1,1000})"|([^\s"]{1,1000}))')


async def attachments(agent: Agent, text: str) -> tuple[str, tuple[Image, ...], list[Fact]]:
    """The files as the model gets them, and the facts to record with them. A word that names no file stays a word."""
    mentions = (quoted or bare for quoted, bare in _MENTION.findall(text))
    names = list(dict.fromkeys(filter(None, (_existing(agent, mention) for mention in mentions))))
    sections: list[str] = []
    facts: list[Fact] = [Noticed(f"Only the first {MAX_FILES} files are attached.")] if names[MAX_FILES:] else []
    for name in names[:MAX_FILES]:
        tool = TOOLS["list_files" if resolve(agent.policy, name).is_dir() else "read_file"]
        try:
            prepared = await tool.prepare(tool.arguments(path=name), agent.context("attachment"))
            judgement = await judge(agent, tool, prepared, by_user=False)
            if judgement.refusal or judgement.question:
                raise BosalError(judgement.refusal or judgement.question)
            result = await prepared.run(judgement.grant)
        except (BosalError, OSError) as error:
            facts.append(Noticed(agent.storable(f"{name} is not attached: {error}"), "warning"))
        else:
            sections.append(f"<attached path={name!r}>\n{result.text}\n</attached>")
            facts += result.facts
    return agent.storable("\n\n".join(sections)), (), facts


def _existing(agent: Agent, mention: str) -> str:
    for name in (mention, mention.rstrip(".,;:!?)'")):
        try:
            if name and resolve(agent.policy, name).exists():
                return name
        except (BosalError, OSError):
            continue
    return ""
