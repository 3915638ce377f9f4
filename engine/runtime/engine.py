"""One workspace's engine.

async with open_engine(load({"approval": "auto"})) as engine:
    conversation = await engine.start()
    await conversation.send(Say("Fix the failing test"))
    print((await conversation.settled()).answer)
"""

import contextlib
from collections.abc import AsyncIterator

from bosal.engine.agent import equipment
from bosal.engine.agent.agent import Agent
from bosal.engine.agent.effects import resumed
from bosal.engine.agent.ending import recover
from bosal.engine.agent.modes import admit
from bosal.engine.config import Config
from bosal.engine.config.endpoint import Endpoint
from bosal.engine.config.settings import UNATTENDED_STEPS
from bosal.engine.host.policy import Policy
from bosal.engine.host.secrets import Secrets
from bosal.engine.host.shell import Shell
from bosal.engine.journal.journal import Journal, Log
from bosal.engine.models.model import Model
from bosal.engine.records.base import BosalError, UsageError, new_id
from bosal.engine.records.facts import ModeChosen
from bosal.engine.runtime.bus import Bus
from bosal.engine.runtime.conversation import Conversation
from bosal.engine.runtime.locks import lock
from bosal.engine.runtime.sessions import Sessions
from bosal.engine.views.approvals import Approvals
from bosal.engine.views.choices import Choices
from bosal.engine.views.turn import Turn


@contextlib.asynccontextmanager
async def open_engine(config: Config, *, attended: bool = False) -> AsyncIterator["Engine"]:
    """Where a person is `attended` and can interrupt, turns have no step limit unless one is set."""
    async with contextlib.AsyncExitStack() as exits:
        journal = await Journal.open(config.data / "journal.db")
        exits.push_async_callback(journal.close)
        yield Engine(config, journal, attended, exits)


class Engine:
    def __init__(self, config: Config, journal: Journal, attended: bool, exits: contextlib.AsyncExitStack) -> None:
        self.config = config
        self.journal = journal  # for the engine's own use
        self.sessions = Sessions(journal, config)
        self._attended = attended
        self._exits = exits

    async def start(self) -> Conversation:
        """A new conversation. It is listed from its first message on."""
        conversation = self._wire(self.config, self.journal.new_log(name := new_id()), lock(self.config.data, name))
        await admit(conversation.agent, conversation.mode.mode)
        await conversation.agent.model.open()
        await equipment.start(conversation.agent)
        return conversation

    async def resume(self, name: str) -> Conversation:
        """Takes over a stored conversation and ends what a crash cut off. Nothing runs until it is sent a command."""
        with contextlib.ExitStack() as undo:
            held = undo.enter_context(lock(self.config.data, found := await self.sessions.find(name)))
            await self._check(found)
            log = await self.journal.log(found)
            waits = bool(log.state[Approvals].open)
            conversation = self._wire(self.config.over(log.state[Turn].options) if waits else self.config, log, held)
            undo.pop_all()
        try:
            await recover(conversation.agent)
            await resumed(conversation.agent)
            await _carry_over(conversation.agent, waits)
            await equipment.start(conversation.agent)
        except BaseException:
            await conversation.close()
            raise
        return conversation

    async def _check(self, conversation: str) -> None:
        from bosal.engine.journal.verifying import verify_conversation

        if problems := await verify_conversation(self.journal, conversation):
            raise BosalError(
                f"The journal {self.journal.database.path} is damaged, and was left as it is. {problems[0].message} "
                f"Restore it from a backup, or go on from what it now says: bosal sessions fork {conversation}"
            )

    def _wire(self, config: Config, log: Log, held: contextlib.AbstractContextManager[object]) -> Conversation:
        runtime, sandbox = config.settings.runtime, config.settings.sandbox
        with contextlib.ExitStack() as stack:
            stack.push(held)
            stack.callback(self.journal.release, log)
            secrets, bus = Secrets(config.secrets()), Bus(log.state)
            policy = policy_of(config)
            shell = Shell(
                policy,
                sandbox,
                secrets,
                environ=config.environ,
                hidden_variables=config.key_variables(),
                private=config.data / "sandbox",
            )
            agent = Agent(
                config,
                log,
                Model(config, log, _endpoint(config, log)),
                {},
                policy,
                shell,
                secrets,
                bus.show,
                max_steps=runtime.max_steps or (None if self._attended else UNATTENDED_STEPS),
                first_mode=ModeChosen(runtime.approval, config.plan),
            )
            agent.tools = equipment.tools_for(agent, runtime.allowed_tools)
            conversation = Conversation(agent, bus, stack.pop_all().close)
        self._exits.push_async_callback(conversation.close)
        return conversation


def policy_of(config: Config) -> Policy:
    sandbox = config.settings.sandbox
    hidden = config.places.hidden_from(config.workspace, config.add_dirs)
    return Policy(config.workspace, tuple(config.add_dirs), sandbox.workspace_write, hidden, not sandbox.deny_network)


def _endpoint(config: Config, log: Log) -> Endpoint:
    """A conversation keeps its model, unless this run names another or that provider is gone."""
    chosen = log.state[Choices].model
    if chosen and not {"provider", "model"} & set(config.given):
        with contextlib.suppress(UsageError):
            return config.endpoint(chosen.provider, chosen.model, None if "effort" in config.given else chosen.effort)
    return config.endpoint()


async def _carry_over(agent: Agent, waits: bool) -> None:
    """Records what this run changes. A mode is not inherited, since it may be looser than the user now expects."""
    choices, mode = agent.state[Choices], agent.first_mode
    if before := choices.mode:
        kept = waits and "approval" not in agent.config.given
        mode = ModeChosen(before.mode if kept else mode.mode, before.plan or (mode.plan and not waits))
    await admit(agent, mode.mode)
    await agent.model.open()
    await agent.log.append(*(fact for fact in (mode, agent.model.choice) if fact not in (choices.mode, choices.model)))
