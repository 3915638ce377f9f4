"""A small repository with a failing test, and the script of a model that fixes it."""

import subprocess

from support.model_server import call, say

TEST = """\
import unittest

from calc import add


class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
RUN_TESTS = "python3 -B -m unittest"
BUG_FIX = (
    call("shell", command=RUN_TESTS),
    call("read_file", path="calc.py"),
    call("edit_file", path="calc.py", old_text="a - b", new_text="a + b"),
    call("shell", command=RUN_TESTS),
    say("Fixed `add`.", reasoning="The test passes now."),
)


def make_sample(folder, environ):
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (folder / "test_calc.py").write_text(TEST)
    for words in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "-m", "Start"]):
        subprocess.run(["git", *words], cwd=folder, env=environ, check=True)
