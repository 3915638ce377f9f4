"""What is sent. The server refuses an invalid request, and the fixture fails the test if it did."""

import itertools
import json
import random

import msgspec
import pytest

from bosal.engine.records.messages import (
    AssistantMessage,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    ToolSpec,
    UserMessage,
)
from support.model_server import PROTOCOLS, ModelServer, call, calls, raw_call, say
from support.wire_client import KEY, READ

NATIVE = PROTOCOLS[:3]
THINKING = calls(call("read_file", path="a"), call("read_file", path="b"), text="Looking.", reasoning="Private plan.")
BREAKPOINT = b',"cache_control":{"type":"ephemeral"}'


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_results_follow_their_calls(talk, server, protocol):
    chat = talk(protocol)
    await chat.ask(THINKING)
    await chat.ask(say("Done."))
    assert server.results() == ["result 0", "result 1"]
    assert KEY in server.headers[0]["x-api-key" if protocol == "anthropic" else "authorization"]
    assert b"Reads a file." in server.bodies[0]


@pytest.mark.parametrize("protocol", NATIVE)
async def test_reasoning_goes_back_after_a_resume(talk, server, protocol):
    first, resumed = talk(protocol), talk(protocol)
    await first.ask(THINKING)
    resumed.messages = [msgspec.json.decode(msgspec.json.encode(m), type=type(m)) for m in first.messages]
    await resumed.ask(say("Done."))
    assert b"Private plan." in server.bodies[-1]
    assert server.bodies[-1] == first.body()
    assert (b'"phase":"commentary"' in server.bodies[-1]) == (protocol == "responses")


@pytest.mark.parametrize(("source", "target"), list(itertools.product(PROTOCOLS, repeat=2)))
async def test_another_model_gets_the_history_without_the_reasoning(talk, server, source, target):
    first, second = talk(source), talk(target, model="other")
    await first.ask(THINKING)
    second.messages = first.messages
    await second.ask(say("Done."))
    assert server.results() == ["result 0", "result 1"]
    assert b"Looking." in server.bodies[-1]
    assert b"Private plan." not in server.bodies[-1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_bytes_already_sent_never_change(talk, server, protocol):
    chat = talk(protocol)
    for step in (THINKING, say("One.", reasoning="Hm."), call("read_file", path="é"), say("Two.")):
        await chat.ask(step)
    bodies = [body.replace(BREAKPOINT, b"") for body in server.bodies]
    for before, after in itertools.pairwise(bodies):
        assert after.startswith(before[: before.rindex(b'],"max_')])


async def test_breakpoints_mark_the_head_and_the_ends_of_the_last_two_requests(talk, server):
    chat = talk("anthropic")
    for _ in range(4):
        await chat.ask(THINKING)
    request = server.requests[-1]
    assert "cache_control" in request["system"][-1]
    assert [n for n, m in enumerate(request["messages"]) if "cache_control" in m["content"][-1]] == [4, 6]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", range(5))
async def test_any_history_encodes_validly(talk, server, protocol, seed):
    pick = random.Random(seed).choice
    texts = ["", " \n", "plain", "lone \ud800 half", 'q"\\\x00\u2028', "</result>", '<result name="x">\n</result-1>']
    arguments = ["", "{}", "[1]", "null", '{"a": "cut', '{\n"a": 1}', '{"a": NaN}', '{"a":"\\ud800"}', '{"a":' * 5000]
    arguments.append('{"a":' * 900 + "1" + "}" * 900)
    chat, expected = talk(protocol), []
    for turn in range(30):
        ids = [pick(["call_", "functions.read:", "é ", "x" * 90]) + f"{turn}_{n}" for n in range(pick([0, 0, 1, 3]))]
        made = [ToolCall(id, pick(["read_file", "", "no such.tool"]), pick(arguments)) for id in ids]
        parts = (Reasoning("r", {"type": "alien"}), Text(pick(texts), {"id": "alien"}), *made)
        chat.messages.append(AssistantMessage(parts, "elsewhere"))
        if made:
            results = tuple(ToolResult(one.id, one.name, pick(texts)) for one in made)
            chat.messages.append(ToolResults(results))
            expected += [r.text.replace("\ud800", "\ufffd") if r.text.strip() else "(no output)" for r in results]
        chat.messages += [UserMessage(pick(texts[:5])) for _ in range(pick([0, 1, 2]))]
    chat.messages.append(UserMessage("Last."))
    await chat.ask(say("Done."))
    assert server.results() == expected
    assert b"alien" not in server.bodies[0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("step", [say(""), say(" \n"), say("", reasoning="Only thought.")])
async def test_an_empty_reply_is_not_sent_back(talk, server, protocol, step):
    chat = talk(protocol)
    await chat.ask(step)
    await chat.ask(say("Done."))
    assert b"assistant" not in server.bodies[-1]
    assert b"Only thought." not in server.bodies[-1]


@pytest.mark.parametrize("protocol", NATIVE)
async def test_cut_arguments_are_kept_as_written_and_the_history_stays_valid(talk, server, protocol):
    chat = talk(protocol)
    reply = await chat.ask(raw_call("read_file", '{"path": "sr', stop="length"))
    assert (reply.stop, reply.calls[0].arguments) == ("length", '{"path": "sr')
    await chat.ask(say("Done."))
    assert server.results() == ["result 0"]


@pytest.mark.parametrize("protocol", NATIVE)
async def test_a_replaced_call_id_is_the_one_sent(talk, server, protocol):
    chat = talk(protocol)
    reply = await chat.ask(raw_call("read_file", "{}", id="from_server"))
    renamed = msgspec.structs.replace(reply.calls[0], id="fresh")
    chat.messages[1:] = [
        AssistantMessage((renamed,), reply.origin),
        ToolResults((ToolResult("fresh", "x", "no", True),)),
    ]
    await chat.ask(say("Done."))
    assert b"from_server" not in server.bodies[-1]
    assert server.results() == ["Error: no"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_text_only_keeps_the_tools(talk, server, protocol):
    chat = talk(protocol)
    await chat.ask(say("One."))
    await chat.ask(say("Two."), text_only=True)
    await chat.ask(say("Three."), text_only=True, tools=(), system="")
    assert [server.text_only(n) for n in range(3)] == [False, True, False]
    assert b"Reads a file." in server.bodies[1]


async def test_an_odd_tool_is_mapped_there_and_back(talk, server):
    schema = {"anyOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {"type": "integer"}}}]}
    odd = ToolSpec("mcp__files.example__" + "read" * 20, "Odd.", schema)
    reply = await talk("anthropic").ask(lambda request: call(request["tools"][1]["name"]), tools=(READ, odd))
    sent = server.requests[0]["tools"][1]
    assert len(sent["name"]) <= 64 and "." not in sent["name"]
    assert sent["input_schema"] == {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "integer"}}}
    assert reply.calls[0].name == odd.name


@pytest.mark.parametrize(
    ("protocol", "model", "effort", "added"),
    [
        ("anthropic", "claude-opus-5", "none", {"thinking": {"type": "disabled"}}),
        (
            "anthropic",
            "claude-sonnet-4-6",
            "minimal",
            {"output_config": {"effort": "low"}, "thinking": {"type": "adaptive", "display": "summarized"}},
        ),
        ("anthropic", "claude-haiku-4-5", "high", {"thinking": {"type": "enabled", "budget_tokens": 3000}}),
        ("anthropic", "deepseek-v4-pro", "max", {"output_config": {"effort": "max"}}),
        ("responses", "gpt-5", "high", {"reasoning": {"effort": "high", "summary": "auto"}}),
        ("chat", "any", "low", {"reasoning_effort": "low"}),
    ],
)
async def test_effort(talk, protocol, model, effort, added):
    chat = talk(protocol, model=model)
    without = json.loads(chat.body())
    assert json.loads(chat.body(effort=effort)) == without | added
    assert not without.keys() & added.keys()


async def test_fields_that_only_some_servers_take(talk):
    def body(protocol, **endpoint):
        return json.loads(talk(protocol, **endpoint).body(cache_key="c1"))

    assert body("chat").keys() == {"model", "stream", "stream_options", "tools", "messages", "max_tokens"}
    openai = body("chat", base_url="https://api.openai.com/v1")
    assert (openai["max_completion_tokens"], openai["prompt_cache_key"]) == (4000, "c1")
    assert "cache_control" in body("chat", provider="openrouter", model="anthropic/claude-opus-5")
    assert (body("responses")["prompt_cache_key"], body("responses")["store"]) == ("c1", False)


async def test_deepseek_gets_blank_reasoning_where_there_was_none(talk, server):
    for protocol in ("anthropic", "chat"):
        chat = talk(protocol, provider="deepseek", model="deepseek-v4-pro")
        await chat.ask(call("read_file"))
        await chat.ask(say("Done."))
    assert server.requests[1]["messages"][1]["content"][0] == {"type": "thinking", "thinking": "", "signature": ""}
    assert server.requests[3]["messages"][2]["reasoning_content"] == ""


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_the_scripted_server_refuses_a_call_without_a_result(talk, protocol):
    with ModelServer() as server:
        chat = talk(protocol, server)
        await chat.ask(THINKING)
        chat.messages[-1] = ToolResults(chat.messages[-1].results[:1])
        assert (await chat.failure(say("Done."))).fault == "rejected"
        assert "result" in server.problems[0]


async def test_the_scripted_server_binds_thinking_to_what_came_before(talk):
    with ModelServer() as server:
        chat = talk("anthropic", server)
        await chat.ask(THINKING)
        chat.messages[0] = UserMessage("Trimmed.")
        assert "thinking was altered" in str(await chat.failure(say("Done.")))
