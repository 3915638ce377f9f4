"""All that a folder holds, as a value to compare."""

import os
import stat


def contents(root):
    """By relative path: the full mode, and a file's bytes or a link's target."""
    found = {}
    for folder, folders, files in os.walk(root):
        for name in folders + files:
            path = os.path.join(folder, name)
            mode, body = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                body = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    body = file.read()
            found[os.path.relpath(path, root)] = (mode, body)
    return found


def lay_out(root, files):
    for name, body in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(body if isinstance(body, bytes) else body.encode())


def stored_bytes(home):
    """Everything in the stores of snapshots."""
    return b"".join(file.read_bytes() for file in home.glob("**/snapshots-1/**/*") if file.is_file())
