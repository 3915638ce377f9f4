"""The protocol has one list of modes, so plan mode stands in it beside the approval modes."""

from acp import schema

from bosal.app.slash.general import MODES
from bosal.engine.records.base import UsageError
from bosal.engine.records.commands import ChooseMode
from bosal.engine.runtime.conversation import Conversation

_ALL = (*MODES.items(), ("plan", "only read, then present a plan"))


def current_mode(conversation: Conversation) -> schema.CurrentModeUpdate:
    return schema.CurrentModeUpdate(current_mode_id="plan" if conversation.mode.plan else conversation.mode.mode)


def mode_state(conversation: Conversation) -> schema.SessionModeState:
    modes = [schema.SessionMode(id=name, name=name.capitalize(), description=does.capitalize()) for name, does in _ALL]
    return schema.SessionModeState(current_mode_id=current_mode(conversation).current_mode_id, available_modes=modes)


async def choose_mode(conversation: Conversation, name: str) -> None:
    if name not in dict(_ALL):
        raise UsageError(f"The mode is one of {', '.join(dict(_ALL))}.")
    mode = next((mode for mode in MODES if mode == name), conversation.mode.mode)
    await conversation.send(ChooseMode(mode, plan=name == "plan"))
