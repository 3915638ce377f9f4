"""The stream codecs and the text protocol, on generated streams."""

import copy
import json
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bosal.engine.records.messages import AssistantMessage, ProviderError, Request, Usage, UserMessage
from support.fuzzing import codec_of, cut_at, decode, examples, soup
from support.wire_client import chunk
from support.wire_steps import Call, Step
from support.wire_streams import STREAMS, TEXT_SENT, sse

REQUEST = {"model": "scripted", "messages": [], "stream_options": {"include_usage": True}}
TAGS = ("<tool>", "</tool>", "<final>", "</final>", "<think>", "</think>", "<result", "<", "</", "`", "\n", " ", "so")
CALLS = (
    '{"name": "a", "args": {"b": "</tool>"}}',
    '{"name": "a"}',
    '{"name": 1}',
    "{",
    "}",
    '"',
    "[",
    "NaN",
    "\\ud800",
)

words = soup("word ", "\u2028", "\x85", "\r", "\n\n", "data: [DONE]", "汉", "👩‍👧", "}", "{", '"', "\\", most=12)
leaves = st.sampled_from([None, True, -1, 0, 1, 1.5, 10**30, float("nan"), "", "\ud800", "text", "error", "message"])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2))
arguments = st.dictionaries(words, words, max_size=2).map(json.dumps)
places = st.lists(st.integers(0, 10**4), max_size=30)
counts = st.integers(1, 10**6)
steps = st.builds(
    lambda text, reasoning, given, usage: Step(
        text, reasoning, tuple(Call("read_file", each, f"id{at}") for at, each in enumerate(given)), usage
    ),
    words,
    words,
    st.lists(arguments, max_size=3),
    st.builds(Usage, counts, counts, counts, counts),
)


def events_of(protocol, step):
    return [event for event in STREAMS[protocol](step, REQUEST, 1) if event is not TEXT_SENT]


def comparable(outcome, *shown):
    """The text protocol makes up its calls' ids."""
    told = str(outcome) if isinstance(outcome, ProviderError) else msgspec.json.encode(outcome).decode()
    return re.sub(r'"call_\w+"', "", told), *shown


def check_fit_to_keep(protocol, outcome, *shown):
    """Whatever came is an error of Bosal's own, or a reply that can be booked, shown and sent back."""
    "".join(shown).encode()
    if isinstance(outcome, ProviderError):
        assert not re.search(rb"[\0-\x1f]", str(outcome).encode())
        return
    assert all(0 <= count < 2**31 for count in msgspec.structs.astuple(outcome.usage or Usage()))
    messages = (UserMessage("Go"), AssistantMessage(outcome.parts, outcome.origin), UserMessage("On"))
    assert msgspec.json.decode(codec_of(protocol).encode(Request("", (), messages, 100)))["model"] == "scripted"


@pytest.mark.parametrize("protocol", ["anthropic", "responses", "chat"])
@examples(25)
@given(steps, places, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff", ": ping\n\n"]))
async def test_nothing_is_lost_however_a_stream_is_cut_into_chunks(protocol, step, cuts, newline, start):
    lines = (
        event if event == "[DONE]" else json.dumps(event, ensure_ascii=False) for event in events_of(protocol, step)
    )
    wire = (start + "".join(f"data: {line}\n\n" for line in lines)).replace("\n", newline).encode()
    reply, text, reasoning = await decode(protocol, cut_at(wire, cuts))
    assert (text, reasoning, reply.usage) == (step.text, step.reasoning, step.usage)
    assert reply.text == (step.text if step.text.strip() else "")
    assert [(call.id, call.arguments) for call in reply.calls] == [(call.id, call.arguments) for call in step.calls]


@pytest.mark.parametrize("protocol", STREAMS)
@examples(20)
@given(steps, st.integers(0, 10**4))
async def test_a_stream_that_stops_short_is_whole_or_an_error(protocol, step, place):
    wire = b"".join(map(sse, events_of(protocol, step)))
    (whole, *_), (short, *_) = [await decode(protocol, [each]) for each in (wire, cut_at(wire, [place])[0])]
    if isinstance(short, ProviderError):
        assert short.maybe_billed and short.fault == "transient"
    else:
        assert short.usage in (None, whole.usage)
        assert comparable(msgspec.structs.replace(short, usage=whole.usage)) == comparable(whole)


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else list(value) if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


@pytest.mark.parametrize("protocol", STREAMS)
@examples(50)
@given(steps, st.randoms(use_true_random=True), st.lists(values, min_size=1, max_size=3), places)
async def test_damaged_events_give_a_reply_or_an_error(protocol, step, chance, rubbish, cuts):
    events = json.loads(json.dumps(events_of(protocol, step)))
    for value in rubbish:
        holder, key = chance.choice(list(slots(events)))
        holder[key] = copy.deepcopy(chance.choice([value, value, value, chance.choice(events)]))
        if chance.random() < 0.2 and holder is not events:
            del holder[key]
    wire = "".join(f"data: {each if each == '[DONE]' else json.dumps(each)}\n\n" for each in events).encode()
    whole = await decode(protocol, [wire])
    check_fit_to_keep(protocol, *whole)
    assert comparable(*await decode(protocol, cut_at(wire, cuts))) == comparable(*whole)


@pytest.mark.parametrize("protocol", STREAMS)
@examples(20)
@given(soup("data:", "event:", "\n", "\n\n", "\r", ":", "{", "}", '"error"', "[DONE]", "[]", "1", "\x1b"), st.binary())
async def test_any_bytes_give_a_reply_or_an_error(protocol, text, tail):
    check_fit_to_keep(protocol, *await decode(protocol, [text.encode() + tail]))


async def written(pieces):
    return await decode("text", map(sse, [*(chunk(content=piece) for piece in pieces), chunk("stop")]))


@examples(150)
@given(soup(*TAGS, *CALLS, most=14), places)
async def test_tagged_text_reads_the_same_in_any_pieces(text, cuts):
    whole = await written([text])
    check_fit_to_keep("text", *whole)
    assert comparable(*await written(cut_at(text, cuts))) == comparable(*whole) == comparable(*await written(text))


@examples(50)
@given(st.lists(st.dictionaries(words, soup(*TAGS, *CALLS)), max_size=3), soup(*TAGS), places)
async def test_calls_and_answers_may_hold_tags(given, answer, cuts):
    text = "\n".join(f"<tool>{json.dumps({'name': 'a', 'args': each})}</tool>" for each in given)
    reply, _, _ = await written(cut_at(text or f"<final>{answer}</final>", cuts))
    assert reply.stop == "end" and [call.parsed() for call in reply.calls] == given
    assert reply.text == ("" if given else answer.strip())
