import os
import subprocess

import pytest

from bosal.engine.config import load


class Site:
    """A user's home and a workspace, with an environment of their own."""

    def __init__(self, root):
        self.home, self.work = root / "bosal-home", root / "project"
        self.work.mkdir()
        self.user_file, self.project_file = self.home / "config.toml", self.work / ".bosal.toml"
        self.environ = {"BOSAL_HOME": str(self.home), "HOME": str(root), "PATH": os.environ["PATH"]}

    def write(self, user=None, project=None):
        for path, text in ((self.user_file, user), (self.project_file, project)):
            if text is not None:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def load(self, env=(), **options):
        return load({"cwd": self.work, **options}, self.environ | dict(env))

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.work, env=self.environ, check=True, capture_output=True)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path.resolve())
