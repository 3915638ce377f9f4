"""Trials to run on a small disk, without root's rights: `python -m torture.disks TRIAL FOLDER SEED ROUNDS`."""

import contextlib
import json
import os
import shutil
import stat
import sys
from pathlib import Path

from torture.trial import Trial

from support.billing import USD


def fill(trial):
    """Leaves a random little room. Returns what mends that."""
    ballast, disk = trial.home.with_name("ballast"), os.statvfs(trial.home)
    room = trial.random.choice((0, trial.random.randrange(100_000), trial.random.randrange(1_000_000)))
    with ballast.open("wb") as file, contextlib.suppress(OSError):  # Bosal may have taken some of it since
        os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize - room)
    return ballast.unlink


def lock_up(trial):
    """Makes Bosal's folder read-only, or one of those within it. Returns what mends that."""
    home = trial.home / "bosal"
    top = trial.random.choice([home, home, *filter(Path.is_dir, [*home.glob("*"), *home.glob("data/*/*/*")])])
    locked = []
    for folder, _, files in os.walk(top):
        for path in (Path(folder, name) for name in (".", *files)):
            with contextlib.suppress(FileNotFoundError):
                if (mode := path.stat().st_mode) & stat.S_IWUSR:
                    path.chmod(mode & ~0o222)
                    locked.append((path, mode))

    def mend():
        for path, mode in locked:
            with contextlib.suppress(FileNotFoundError):
                path.chmod(mode)

    return mend


def one_round(trial, fault):
    """The fault comes before the run, or in the middle of it."""
    trial.allow(USD)
    with contextlib.ExitStack() as mends:

        def strike(process=None):
            mends.callback(fault(trial))

        if at_once := trial.random.random() < 0.5:
            strike()
        run = trial.run(*trial.next_words(), then=None if at_once else strike)
    if run.returncode in (1, 2):
        said = run.stderr + "".join(run.stdout.splitlines()[-1:])
        causes = ("space", "disk", "permission", "read-only", "readonly")
        assert any(cause in said.lower() for cause in causes), f"the cause is not named: {run}"
    trial.check()
    if trial.random.random() < 0.4:
        trial.run(*trial.next_words())
        trial.check()
        trial.user_edits()


if __name__ == "__main__":
    name, folder, seed, rounds = sys.argv[1:]
    with Trial(Path(folder), int(seed)) as trial:
        trial.callback(
            shutil.copytree, folder, f"{folder}-afterwards", symlinks=True
        )  # the disk ends with this process
        for _ in range(int(rounds)):
            one_round(trial, {"a full disk": fill, "a read-only data folder": lock_up}[name])
        trial.finish()
    print(json.dumps(trial.counts))
