"""Parts of a conversation as plain lines."""

from bosal.engine.records.details import Diff, Execution, Plan, Question
from bosal.engine.records.facts import Asked


def preview_lines(asked: Asked) -> list[str]:
    """Exactly what would happen, and why it asks."""
    match asked.preview:
        case Question(question, choices):
            return [question, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1))]
        case Plan(markdown):
            return [markdown]
        case Diff(hunks=hunks):
            return [hunks.rstrip("\n"), asked.reason]
        case Execution(command, folder):
            return [f"{folder}$ {command}", asked.reason]
        case _:
            return [asked.reason]
