"""Known secrets are masked on the ways in that do not pass through a tool's result."""

import json

from support.cast import Cast
from support.disk import lay_out
from support.model_server import call, say

SECRET = "swordfish-0123456789"


async def test_hooks_skills_roles_and_notes_bring_in_no_secret(agent, model, home, workspace, hook):
    for event in ("prompt", "before_tool", "after_tool"):
        hook(event, f'echo "from-{event} $DEPLOY_TOKEN"')
    texts = {"AGENTS.md": "rules", ".claude/skills/ship-it/SKILL.md": "skill", ".claude/agents/scout.md": "role"}
    lay_out(workspace, {name: f"from-{word} {SECRET}\n" for name, word in texts.items()})
    lay_out(home, {"bosal/user.md": f"# ship\nfrom-notes on ship {SECRET}\n"})
    agent.environ["DEPLOY_TOKEN"] = SECRET
    Cast(model)(
        Parent=[call("worker_spawn", task="Child", role="scout"), call("worker_wait"), say("Done.")],
        Child=[say("Seen.")],
    )

    assert (await agent.turn(text="Parent: ship-it")).status == "done"

    sent = json.dumps(model.requests)
    assert all(f"from-{word}" in sent for word in ("prompt", "before_tool", "after_tool", "notes", *texts.values()))
    assert SECRET not in sent
    assert not any(SECRET.encode() in path.read_bytes() for path in agent.engine.config.data.glob("journal.db*"))
