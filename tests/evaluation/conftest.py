import json
from pathlib import Path

import pytest

from support import billing
from support.harness import scratch_environment
from support.model_server import call, say
from support.warm import WarmProgram

WRITE = {"calls": [{"name": "write_file", "args": {"path": "answer.txt", "content": "ok"}}]}


class Suite:
    """A benchmark in the workspace, with one fixture folder."""

    def __init__(self, bosal, workspace):
        self.bosal, self.file, self.path = bosal, workspace / "benchmark.json", workspace / "run.json"
        (fixture := workspace / "fixture").mkdir()
        (fixture / "README").write_text("A fixture.\n")
        self.fixture = fixture
        self.words = ["eval", "--benchmark", self.file, "--artifact", self.path]

    def write(self, **tasks):
        """Each task's prompt is `Task ID.`, and unless it says otherwise it writes answer.txt."""
        usual = {"fixture_repo": "fixture", "step_budget": 4, "expected_artifact": "answer.txt"}
        usual |= {"verifier": "grep -q ok answer.txt", "responses": [WRITE, "Done."]}
        listed = [{"id": name, "prompt": f"Task {name}.", **usual, **own} for name, own in tasks.items()]
        self.file.write_text(json.dumps({"tasks": listed}))

    def run(self, *words, **options):
        return self.bosal(*self.words, *words, **options)

    def start(self, *words):
        return self.bosal.start(*self.words, *words)

    @property
    def artifact(self):
        return json.loads(self.path.read_text())

    @property
    def results(self):
        return {task["id"]: task for task in self.artifact["tasks"]}


class Solver:
    """A priced model that writes answer.txt, and then answers. `instead` holds other first replies, by task."""

    def __init__(self, model):
        self.begun, self.instead = [], {}
        model.fallback = self

    def __call__(self, request):
        if len(request["messages"]) > 1:
            return say("Done.")
        self.begun.append(name := json.dumps(request["messages"]).split("Task ")[1].partition(".")[0])
        return self.instead.pop(name, None) or call("write_file", path="answer.txt", content="ok")


@pytest.fixture
def environ(home, model, tmp_path):
    (tmp_path / "tmp").mkdir()
    environ = scratch_environment(home) | {"TMPDIR": str(tmp_path / "tmp")}
    billing.configure(environ, billing.table("first", model, output=1000), final_readiness="off")
    return environ


@pytest.fixture
def bosal(bosal):
    return WarmProgram(bosal)


@pytest.fixture
def suite(bosal, workspace):
    return Suite(bosal, workspace)


@pytest.fixture
def solver(model):
    return Solver(model)


@pytest.fixture
def leftovers(environ):
    """What attempts have left in the temporary folder and among Bosal's data."""
    places = Path(environ["TMPDIR"]), Path(environ["BOSAL_HOME"], "data", "evaluations")
    return lambda: [path for place in places for path in place.iterdir()]
