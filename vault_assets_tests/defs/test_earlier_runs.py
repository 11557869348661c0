"""What the sensor makes of runs that are slow to start, cancelled, or another vault's."""

import dagster as dg
import pytest

from vault_assets_tests.defs.ticks import Ticker
from vault_assets_tests.harness import Sandbox, many_sources

pytestmark = pytest.mark.slow

Status = dg.DagsterRunStatus


@pytest.fixture(scope="module")
def unloaded(folder):
    vault = Sandbox(folder, many_sources(1))
    vault.definitions()
    return vault


@pytest.fixture
def ticker(unloaded, same_state):
    return Ticker(same_state(unloaded))


def left_as(ticker, status):
    tags = ticker.tick().tags
    return ticker.instance.create_run_for_job(ticker.job, status=status, tags=tags).run_id


def test_a_run_that_is_slow_to_start_is_left_alone(ticker):
    run = left_as(ticker, Status.STARTING)
    assert ticker.tick(minutes=4) is None
    assert ticker.tick(minutes=31)
    assert ticker.instance.get_run_by_id(run).status == Status.STARTING


def test_a_run_whose_process_is_gone_needs_no_person(ticker):
    run = left_as(ticker, Status.STARTED)
    assert ticker.tick() is None
    assert ticker.tick(minutes=4)
    assert ticker.instance.get_run_by_id(run).is_failure


def test_a_cancelled_run_is_not_asked_for_again_at_once(ticker):
    left_as(ticker, Status.CANCELED)
    assert (ticker.tick(), ticker.tick(minutes=7), "was cancelled" in ticker.said) == (None, None, True)
    assert ticker.tick(minutes=9)


def test_runs_that_never_get_to_work_slow_down(ticker):
    left_as(ticker, Status.FAILURE)
    left_as(ticker, Status.FAILURE)
    assert (ticker.tick(seconds=20), "failed 2 time(s)" in ticker.said) == (None, True)
    assert ticker.tick(seconds=40)


def test_two_vaults_ignore_each_others_runs(ticker, tmp_path):
    run, other = left_as(ticker, Status.STARTED), Ticker(Sandbox(tmp_path, many_sources(1)))
    other.instance = ticker.instance
    assert other.tick(minutes=4)
    assert ticker.instance.get_run_by_id(run).status == Status.STARTED
