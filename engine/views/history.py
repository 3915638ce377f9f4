"""The one function from stored facts to what a model is sent."""

from msgspec.structs import replace

from bosal.engine.records.facts import CallFinished, Delivered, Noted, Opened, Replied, RequestStarted, Row, Said
from bosal.engine.records.messages import (
    AssistantMessage,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    UserMessage,
)
from bosal.engine.views.fold import Fold, on


def from_bosal(text: str) -> str:
    """Marks words that travel in the user's role but are not the user's."""
    return f"<bosal>\n{text}\n</bosal>"


class History(Fold):
    """Messages are only ever added. Results follow their calls directly, in call order, whatever came between."""

    def __init__(self) -> None:
        self.opened: Opened | None = None
        self.messages: list[Message] = []
        self._said: dict[str, Said] = {}
        self._asides: set[str] = set()  # requests that are no part of the conversation
        self._calls: list[ToolCall] = []
        self._results: dict[str, CallFinished] = {}
        self._held: list[Message] = []

    @on(Opened)
    def _opened(self, fact: Opened, row: Row) -> None:
        # Signed reasoning is bound to the head of the request that it was made under.
        self.opened = fact
        self.messages = [
            replace(message, origin="") if isinstance(message, AssistantMessage) else message
            for message in self.messages
        ]

    @on(Said)
    def _heard(self, fact: Said, row: Row) -> None:
        self._said[fact.id] = fact

    @on(Delivered)
    def _delivered(self, fact: Delivered, row: Row) -> None:
        said = self._said.pop(fact.message)
        context = fact.context and from_bosal(fact.context)
        data = said.data and f"<stdin>\n{said.data}\n</stdin>"
        self._add(UserMessage("\n\n".join(filter(None, (context, fact.attached, data, said.text)))))

    @on(Noted)
    def _noted(self, fact: Noted, row: Row) -> None:
        self._add(UserMessage(from_bosal(fact.text)))

    @on(RequestStarted)
    def _sent(self, fact: RequestStarted, row: Row) -> None:
        if fact.purpose != "turn":
            self._asides.add(fact.id)

    @on(Replied)
    def _replied(self, fact: Replied, row: Row) -> None:
        parts = tuple(part for part in fact.reply.parts if not isinstance(part, Text) or part.text.strip())
        if fact.request not in self._asides and not all(isinstance(part, Reasoning) for part in parts):
            self._add(AssistantMessage(parts, fact.reply.origin))
            self._calls = fact.reply.calls

    @on(CallFinished)
    def _finished(self, fact: CallFinished, row: Row) -> None:
        if said := self._said.pop(fact.call, None):
            self._add(UserMessage(from_bosal(f"The user ran this themselves: {said.text}\n\n{fact.text}")))
            return
        self._results[fact.call] = fact
        if len(self._results) == len(self._calls):
            results = ((call, self._results.pop(call.id)) for call in self._calls)
            batch = tuple(ToolResult(call.id, call.name, done.text, done.outcome != "ok") for call, done in results)
            self.messages += [ToolResults(batch), *self._held]
            self._calls, self._held = [], []

    def _add(self, message: Message) -> None:
        (self._held if self._calls else self.messages).append(message)
