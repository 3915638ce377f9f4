"""Cards ask the user something, in the prompt's place. Each is a title, a text, a list and a field, in that order."""

from bosal.widgets.cards.card import Answer, Card
from bosal.widgets.cards.kinds import Decision, Finder, Picker

__all__ = ["Answer", "Card", "Decision", "Finder", "Picker"]
