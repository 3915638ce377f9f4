import pytest

from bosal.engine.records.facts import CallFinished
from support.model_server import call, calls, say


@pytest.fixture
def put(workspace):
    def put(name, content=b"x\n"):
        path = workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return put


@pytest.fixture
def batch(agent):
    """Makes several calls in one reply, and returns their results in call order."""

    async def batch(*steps):
        outcome = await agent.turn(calls(*steps), say("Done."))
        assert outcome.status == "done", outcome
        made = [fact.reply.calls for fact in agent.facts() if hasattr(fact, "reply")][-2]
        results = {fact.call: fact for fact in agent.facts(CallFinished)}
        return [results[one.id] for one in made]

    return batch


@pytest.fixture
def edit(put, batch):
    """Reads and edits a file of this content, and returns the result and the file's bytes."""

    async def edit(content, old, new, **more):
        path = put("f.txt", content)
        read = call("read_file", path="f.txt")
        _, result = await batch(read, call("edit_file", path="f.txt", old_text=old, new_text=new, **more))
        return result, path.read_bytes()

    return edit
