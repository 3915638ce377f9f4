"""A provider that stalls, cuts its streams and sends rubbish."""

import pytest
from torture.trial import Trial

from support.billing import USD
from support.fuzzing import TORTURE


@pytest.mark.parametrize("seed", range(200, 208 if TORTURE else 201))
def test_a_failing_provider(tmp_path, seed, report):
    with Trial(tmp_path, seed, stall_timeout=0.3, retries=seed // 4 % 2) as trial:
        trial.player.fault_rate = 0.4
        while trial.player.faults.total() < (20 if TORTURE else 2):
            assert trial.counts["runs"] < 100, "hardly any run gets as far as a request"
            trial.allow(USD // 4)
            trial.run(*trial.next_words())
            trial.check()
            trial.user_edits()
        trial.finish()
    report("a failing provider", trial.counts)
