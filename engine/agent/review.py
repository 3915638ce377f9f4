"""Decides whether an answer may end the turn."""

from bosal.engine.agent.agent import Agent
from bosal.engine.agent.ending import end_turn
from bosal.engine.context.answer_schema import Mismatch, conforming
from bosal.engine.records.facts import Noted
from bosal.engine.views.turn import Inbox, Turn

SCHEMA_RETRIES = 2


async def review(agent: Agent, answer: str) -> None:
    turn = agent.state[Turn]
    schema = agent.state[Inbox].said[turn.messages[-1]].schema
    if schema is not None:
        try:
            answer = conforming(answer, schema)
        except Mismatch as mismatch:
            if turn.notes["schema"] >= SCHEMA_RETRIES:
                return await end_turn(agent, "failed", f"The answer does not meet the JSON Schema: {mismatch}")
            text = f"Your answer does not meet the JSON Schema: {mismatch}\nAnswer again, with only the JSON."
            return await agent.log.append(Noted("schema", text))
    return await end_turn(agent, "done", answer=answer)
