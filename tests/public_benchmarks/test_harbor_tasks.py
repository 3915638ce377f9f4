import pytest

from bosal.app.evaluation.tasks import read_benchmark
from bosal.engine.records.base import UsageError

PLAIN = "FROM python\nWORKDIR /app\nCOPY main.py .\n"


def make(folder, dockerfile, more=None):
    files = {
        "instruction.md": "<!-- SECRET canary -->\n# Canary, again SECRET\n\n# Task\r\nMend main.py.\r\n",
        "task.toml": '[metadata]\nnote = "SECRET"\n',
        "solution/solve.sh": "SECRET",
        "tests/test.sh": "SECRET",
        "environment/generate.py": "SECRET",
        "environment/main.py": "print(1)",
        "environment/data/deep/rows.csv": "1,2",
        "environment/Dockerfile": dockerfile,
    }
    for name, text in (files | (more or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("dockerfile", "expected"),
    [
        (PLAIN, ["main.py"]),
        ("FROM python\nWORKDIR /app\n", []),
        (
            "FROM python AS maker\nWORKDIR /app\nCOPY generate.py .\nRUN python generate.py\n"
            "FROM python\nCOPY --from=maker /usr/bin/x /bin/\nCOPY generate.py /root/\nworkdir /app\n"
            'COPY --chown=1:1 m*.py \\\n  # a remark\n  /app/src/\nCOPY ["data", "/app/in put"]\n',
            ["in put/deep/rows.csv", "src/main.py"],
        ),
        (f"{PLAIN}RUN python main.py\nCOPY main.py /app\nCOPY main.py other.py\n", ["main.py", "other.py"]),
    ],
)
async def test_the_fixture_is_what_the_image_shows_and_no_more(act, workspace, dockerfile, expected):
    make(workspace / "tasks/mend", dockerfile)
    await act("import-harbor", workspace / "tasks", "--output", output := workspace / "out")
    [task] = read_benchmark(output / "benchmark.json")
    assert (task.id, task.verifier) == ("mend", None)
    assert task.prompt.startswith("# Task\nMend main.py.\n\nThe workspace stands for /app")
    files = [path for path in output.rglob("*") if path.is_file()]
    assert not [path for path in files if "SECRET" in path.read_text()]
    assert sorted(str(path.relative_to(task.fixture_repo)) for path in files if path.parent != output) == expected


async def test_a_task_that_only_a_build_could_show_is_named_and_left_out(act, workspace):
    tasks = workspace / "tasks"
    make(tasks / "plain", PLAIN)
    make(tasks / "erased", f"{PLAIN}COPY generate.py .\nRUN python generate.py && rm generate.py\n")
    make(tasks / "built", "FROM python\nWORKDIR /app/src\nCOPY --from=other /app /app\n")
    make(tasks / "climbs", f"{PLAIN}COPY ../solution .\n")
    make(tasks / "ignores", f"{PLAIN}COPY . .\n", {"environment/.dockerignore": "generate.py"})
    make(tasks / "steps", PLAIN, {"task.toml": '[[steps]]\nname = "one"\n'})
    make(tasks / "linked", f"{PLAIN}COPY data data\n")
    (tasks / "linked/environment/data/answer").symlink_to("../../solution/solve.sh")
    printed = await act("import-harbor", tasks, "--output", workspace / "out")
    assert [task.id for task in read_benchmark(workspace / "out/benchmark.json")] == ["plain"]
    left_out = [line.split()[2].rstrip(":") for line in printed.err.splitlines()]
    assert left_out == ["built", "climbs", "erased", "ignores", "linked", "steps"]
    with pytest.raises(UsageError, match="File exists"):
        await act("import-harbor", tasks / "plain", "--output", workspace / "out")
    with pytest.raises(UsageError, match="Harbor adapter"):
        await act("import-harbor", tasks, "--only", "erased", "--output", workspace / "none")
    with pytest.raises(UsageError, match="Did you mean"):
        await act("import-harbor", tasks, "--only", "plian", "--output", workspace / "none")
    assert not (workspace / "none").exists()
