"""Seeded properties of splicing, loose matching and diffs."""

import random
import re
from collections import Counter

from bosal.engine.tools import diffs, splice
from bosal.engine.tools.tool import ToolError

BOM = b"\xef\xbb\xbf"


def attempt(data, old, new, everywhere=False):
    try:
        return splice.edit(data, old, new, everywhere=everywhere)
    except (ToolError, splice.NoMatch):
        return None


def test_an_edit_changes_only_the_bytes_it_names():
    rng, landed = random.Random(1), 0
    for _ in range(3000):
        letters = [b"a", b"b", b"c", b"\n", b"\r\n", b"\r\n", b"\x0c", b"\0", "\u2028".encode()]
        head, named, tail = (rng.choices(letters, k=rng.randint(low, 8)) for low in (0, 1, 0))
        before = rng.choice([b"", BOM]) + rng.choice([b"", b"\xe9\rx ", b"\xd6\xd0\n"]) + b"".join(head)
        after = b"".join(tail) + rng.choice([b"", b"\xff", b"\r"])
        old = b"".join(named).replace(b"\r\n", b"\n")
        new = b"".join(rng.choices([b"a", b"x", b"\n"], k=rng.randint(0, 8)))
        data = before + b"".join(named) + after
        result = attempt(data, old, new)
        view = splice.plain(data)
        assert bool(result) == (old != new and view.find(old) == view.rfind(old))
        if result:
            landed += 1
            assert result.data.startswith(before) and result.data.endswith(after)
            written = result.data[len(before) : len(result.data) - len(after)]
            assert written.replace(b"\r\n", b"\n") == new
            assert set(re.findall(b"\r?\n", written)) <= (set(re.findall(b"\r?\n", data)) or {b"\n"})
    assert landed > 2000


def test_lines_keep_their_endings_or_take_those_they_replace():
    rng = random.Random(2)
    for _ in range(500):
        lines = [(b"line %d" % n, rng.choice([b"\n", b"\r\n"])) for n in range(10)]
        wanted = [(text.upper() if rng.random() < 0.3 else text, ending) for text, ending in lines]
        data, expected = (b"".join(text + ending for text, ending in side) for side in (lines, wanted))
        assert splice.rewrite(data, splice.plain(expected)).data == expected
        if data != expected:
            assert attempt(data, splice.plain(data), splice.plain(expected)).data == expected


def program(rng, unit, depth, length):
    lines = []
    for _ in range(length):
        depth = max(0, depth + rng.choice([-2, -1, 0, 0, 1]))
        words = rng.choice(["}", "else", "f(x)", f"v{rng.randrange(30)} = 1", f"w{rng.randrange(999)}", "", "it’s"])
        lines.append(unit * depth + words + rng.choice([""] * 9 + [" "]) if words else "")
    return lines


def dedent(lines, others):
    margin = min((len(line) - len(line.lstrip()) for line in lines + others if line), default=0)
    return [line[margin:] for line in lines]


MISTAKES = {
    "spaces for tabs": lambda lines, _: [line.expandtabs(4) for line in lines],
    "no trailing space": lambda lines, _: [line.rstrip() for line in lines],
    "trailing space": lambda lines, _: [line + "  " for line in lines],
    "straight quotes": lambda lines, _: [line.replace("’", "'") for line in lines],
    "dedented": dedent,
    "indented": lambda lines, _: [line and "  " + line for line in lines],
}


def test_a_loose_match_lands_right_or_is_refused():
    rng, landed = random.Random(3), Counter()
    for _ in range(6000):
        unit = rng.choice(["\t", "    "])
        lines = program(rng, unit, 3, 25)
        start = rng.randrange(20)
        old = lines[start : start + rng.randint(1, 5)]
        at = rng.randrange(len(old))
        fresh = program(rng, unit, old[at].count(unit), rng.randint(0, 3))
        new = old[:at] + [line.rstrip().replace("’", "") for line in fresh] + old[at + rng.randint(0, 1) :]
        name = rng.choice(list(MISTAKES))
        sent = ["".join(f"{line}\n" for line in MISTAKES[name](*pair)).encode() for pair in ((old, new), (new, old))]
        data = "".join(f"{line}\n" for line in lines).encode()
        # A mistake that makes two different lines the same, or quotes other text exactly, cannot be seen as one.
        visible = len(set(MISTAKES[name](old + new, []))) == len(set(old + new)) and sent[0] not in data
        result = visible and attempt(data, *sent)
        if result:
            landed[name] += 1
            lines[start : start + len(old)] = new
            assert result.data.decode() == "".join(f"{line}\n" for line in lines), (name, sent)
    assert all(landed[name] > 20 for name in MISTAKES), landed


def patched(old, hunks):
    lines, result, at = old.split("\n"), [], 0
    for row in hunks.split("\n")[:-1]:
        if header := re.fullmatch(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@", row):
            first, length, new_first, new_length = map(int, header.groups())
            result += lines[at : (at := first - (length > 0))]
            assert len(result) == new_first - (new_length > 0)
            continue
        if row[0] != "+":
            assert lines[at] == row[1:]
            at += 1
        if row[0] != "-":
            result.append(row[1:])
    return "\n".join(result + lines[at:])


def test_a_diff_turns_the_old_file_into_the_new():
    rng = random.Random(4)
    for _ in range(1500):
        old, other = (
            b"".join(
                rng.choice([b"\n", b"a\n", b"%d\n" % rng.randrange(60), b"7 7\n"]) for _ in range(rng.randrange(60))
            )
            for _ in range(2)
        )
        edited = attempt(old, b"7", rng.choice([b"", b"7\n", b"x\ny"]), everywhere=True)
        for result in filter(None, [edited, splice.rewrite(old, other)]):
            windows = list(diffs.windows(old, result.data, result.places))
            diff = diffs.diff("f", old, result.data, windows, str, created=False)
            assert patched(old.decode(), diff.hunks) == result.data.decode()
            assert diff.added - diff.removed == result.data.count(b"\n") - old.count(b"\n")
