"""The loop: ask for the next step, take it, and again."""

from typing import assert_never

from bosal.engine.agent.admission import allow_recall
from bosal.engine.agent.agent import Agent
from bosal.engine.agent.calls import run_calls
from bosal.engine.agent.delivery import deliver
from bosal.engine.agent.ending import end_turn
from bosal.engine.agent.job_watch import JobWatch
from bosal.engine.agent.request import call_model
from bosal.engine.agent.review import review
from bosal.engine.agent.steps import (
    Append,
    Apply,
    CallModel,
    Deliver,
    End,
    Hear,
    Rest,
    Review,
    Rules,
    RunCalls,
    Trim,
    next_step,
)
from bosal.engine.views.turn import Turn


def _rules(agent: Agent) -> Rules:
    return Rules(
        agent.max_steps,
        concurrent=frozenset(name for name, tool in agent.tools.items() if tool.effect == "read"),
        polling=frozenset(name for name, tool in agent.tools.items() if tool.polls),
    )


def is_due(agent: Agent) -> bool:
    return not isinstance(next_step(agent.state, _rules(agent)), Rest)


async def drive(agent: Agent) -> None:
    """Returns when a turn has ended, or there is nothing to do but wait."""
    allow_recall(agent)
    rules, ended, jobs = _rules(agent), agent.state[Turn].ended, agent.part(JobWatch)
    while (now := agent.state[Turn].ended) is None or now is ended:
        await jobs.step()
        match step := next_step(agent.state, rules):
            case CallModel(text_only):
                await call_model(agent, text_only)
            case RunCalls(calls):
                await run_calls(agent, calls)
            case Deliver(message) if agent.worker:
                from bosal.engine.agent.workers.outfit import assign

                await assign(agent, message)
            case Deliver(message):
                await deliver(agent, message)
            case Trim():
                from bosal.engine.agent.trim import compact

                await compact(agent)
            case Hear() | Apply():
                from bosal.engine.agent.workers.hearing import take

                await take(agent, step)
            case Append(facts):
                await agent.log.append(*facts)
            case Review(answer):
                await review(agent, answer)
            case End(status, error, answer):
                await end_turn(agent, status, error, answer)
            case Rest():
                await jobs.rest()
                return
            case _:
                assert_never(step)
