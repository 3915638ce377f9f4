import itertools
import json
import random

import pytest

from support.wire_client import chunk, events

A = '<tool>{"name": "a", "args": {"n": 1}}</tool>'
TAGS = '</tool><final>x</final><tool>"'


def written(text, cuts=(), finish="stop"):
    edges = [0, *cuts, len(text)]
    return events(*(chunk(content=text[a:b]) for a, b in itertools.pairwise(edges)), chunk(finish))


@pytest.mark.parametrize(
    ("text", "answer", "made"),
    [
        ("<final>Done: a < b.</final>\n", "Done: a < b.", []),
        ("Plain prose, with a <b>tag</b> and a <", "Plain prose, with a <b>tag</b> and a <", []),
        ("Write `<tool>` to call.", "Write `<tool>` to call.", []),
        (f"<final>Use {A} and </final> so.</final>", f"Use {A} and </final> so.", []),
        ("<final>Never closed", "Never closed", []),
        (f"<think>Maybe {A}?</think><final>No.</final>", "No.", []),
        (f"Looking.\n{A}\nAnd:\n{A}", "Looking.", [{"n": 1}, {"n": 1}]),
        (f"<tool>\n{json.dumps({'name': 'a', 'args': {'s': TAGS}})}\n</tool>", "", [{"s": TAGS}]),
        ('<tool>{"name": "a"}', "", [{}]),
        (f'{A}\n<result name="a">made up</result>{A}<final>All done.</final>', "", [{"n": 1}]),
    ],
)
async def test_any_split_gives_the_same_reply_and_shows_no_tags(talk, text, answer, made):
    chat, rng = talk("text"), random.Random(text)
    for cuts in [[], range(1, len(text)), *(sorted(rng.sample(range(1, len(text)), 5)) for _ in range(6))]:
        del chat.messages[1:]
        reply = await chat.ask(written(text, cuts))
        assert (reply.stop, reply.text, [json.loads(call.arguments) for call in reply.calls]) == ("end", answer, made)
        assert chat.shown().strip() == answer


async def test_the_answer_is_only_what_final_holds(talk):
    assert (await talk("text").ask(written('I have it.\n<final>{"ok": true}</final> Bye.'))).text == '{"ok": true}'


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (A + '<tool>{"name": "a", "args": {"n": }}</tool>', "not valid JSON"),
        ("<tool>" + "[" * 100_000, "not valid JSON"),
        ('<tool>{"name": "a", "args": {}}}</tool>', "</tool> must"),
        ('<tool>{"name": "a", "path": "x"}</tool>', "nothing else"),
        ('<tool>{"name": "a", "args": "x"}</tool>', "must be an object"),
        (f"<final>Done.</final>{A}", "both"),
        ('<tool_call>{"name": "a", "arguments": {}}</tool_call>', "another form"),
        ('```json\n{"name": "a", "args": {}}\n```', "another form"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_broken_reply_runs_nothing_and_says_why(talk, text, problem):
    reply = await talk("text").ask(written(text))
    assert (reply.stop, reply.calls) == ("malformed", [])
    assert problem in reply.problem and '<tool>{"name"' in reply.problem


async def test_a_call_cut_at_the_limit_is_not_blamed_on_the_model(talk):
    reply = await talk("text").ask(written('<tool>{"name": "a", "args": {"n', finish="length"))
    assert (reply.stop, reply.calls, reply.problem) == ("length", [], "")
