"""Judges a fetch by its host."""

from bosal.engine.agent.agent import Agent
from bosal.engine.agent.judgement import APPROVED, Judgement, denied_by
from bosal.engine.agent.rules import FETCH, Rulebook
from bosal.engine.web.hosts import covers


def judge_host(agent: Agent, host: str, rules: Rulebook) -> Judgement:
    if rule := next((rule for rule in rules.deny if rule.host and covers(rule.host, host, wide=True)), None):
        return denied_by(rule)
    allowing = (rule for rule in rules.allow if rule.tool == FETCH and (rule.bare or covers(rule.host, host)))
    if agent.mode.mode == "auto" or any(allowing):
        return Judgement(APPROVED, changes=False)
    return Judgement(APPROVED, changes=False, question=f"It contacts {host}.", rule=f"{FETCH}({host})")
