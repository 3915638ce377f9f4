from collections import Counter, defaultdict

import pytest


@pytest.fixture
def report(record_property):
    """Adds a trial's counts to those that the long form prints at its end."""
    return lambda trial, counts: record_property("torture", (trial, dict(counts)))


def pytest_terminal_summary(terminalreporter):
    totals = defaultdict(Counter)
    for result in terminalreporter.stats.get("passed", ()):
        for trial, counts in (value for name, value in result.user_properties if name == "torture"):
            totals[trial].update(counts)
    for trial, counts in sorted(totals.items()):
        terminalreporter.section(trial)
        for name, number in sorted(counts.items()):
            terminalreporter.line(f"{number:>8,}  {name}")
