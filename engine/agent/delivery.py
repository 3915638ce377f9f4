"""Brings a user's message into the history, with all that the model must know beside it."""

from msgspec.structs import replace

from bosal.engine.agent.agent import Agent
from bosal.engine.agent.attachments import attachments
from bosal.engine.agent.lasting import lasting_options
from bosal.engine.context.briefing import answer_format, head, news_of_rules, today
from bosal.engine.records.base import new_id
from bosal.engine.records.facts import Delivered, Fact, Opened, Said, TurnStarted
from bosal.engine.tools.catalogue import spec
from bosal.engine.views.choices import Choices, Told
from bosal.engine.views.turn import Inbox, Turn


async def deliver(agent: Agent, message: Said) -> None:
    state, facts = agent.state, list[Fact]()
    if not state[Turn].active:
        facts += _opening(agent)
        facts.append(TurnStarted(new_id("t_"), lasting_options(agent.config)))
    context = "\n".join(filter(None, (today(), answer_format(message.schema))))
    attached, seen = await attachments(agent, message.text)
    facts += (Delivered(message.id, context, attached), *seen)
    await agent.log.commit(lambda: facts if message.id in state[Inbox].waiting else ())


def head_of(agent: Agent) -> Opened:
    tools = tuple(map(spec, agent.tools.values()))
    opened = Opened(agent.system, tools) if agent.system else head(agent.config, agent.policy, agent.secrets, tools)
    return replace(opened, parent=agent.parent)


def _opening(agent: Agent) -> list[Fact]:
    choices, told = agent.state[Choices], agent.state[Told]
    facts: list[Fact] = []
    now = head_of(agent)
    if told.opened is None or any(tool not in told.opened.tools for tool in now.tools):
        facts.append(now)
    else:
        facts += news_of_rules(told, now.rules)
    if choices.mode is None:
        facts.append(agent.mode)
    if choices.model is None:
        facts.append(agent.model.choice)
    return facts
