"""The one gate that judges every prepared call."""

from typing import Any

from bosal.engine.agent.agent import Agent
from bosal.engine.records.base import Record
from bosal.engine.tools.tool import Grant, Prepared, Tool


class Judgement(Record, frozen=True):
    """A call is refused, or else asks, or else runs. `grant` holds once it runs, unasked or approved."""

    grant: Grant = Grant()
    changes: bool = True  # whether it can change anything
    refusal: str = ""  # for the model
    question: str = ""  # for the user: why it asks
    rule: str = ""  # what "from now on" would allow


async def judge(agent: Agent, tool: Tool[Any], prepared: Prepared, by_user: bool) -> Judgement:
    mode = agent.mode
    if tool.effect in ("read", "own"):
        return Judgement(changes=False)
    if by_user:
        return Judgement(Grant(approved=True))
    if tool.effect == "ask":
        if mode.mode == "never":
            return Judgement(refusal="Nobody can answer in this run. Decide for yourself, and say what you assumed.")
        return Judgement(changes=False, question="The model needs your word.")
    if mode.plan:
        return Judgement(refusal="Plan mode is read-only. Finish your research, then call present_plan.")
    if mode.mode == "auto":
        return Judgement(Grant(approved=True))
    if mode.mode == "never":
        return Judgement(refusal="This needs an approval, and this run asks for none. Say what you would have done.")
    return Judgement(Grant(approved=True), question="It changes a file." if tool.effect == "write" else "It runs.")
