"""Schedules and cost curves, on a fake clock."""

import pytest
from fake_clock import FakeClock

from biasvar.utils.timing.cost_curve import run_on_affordable_rows
from biasvar.utils.timing.deadline import Deadline
from biasvar.utils.timing.schedule import Increment, Schedule


def build_schedule(deadline):
    """Return three increments of two blocks, each expected to take 1 s. The first is required."""
    optional = [Increment([(0, index), (0, index + 1)], deadline) for index in (2, 4)]
    return Schedule([Increment([(0, 0), (0, 1)]), *optional], deadline=deadline)


@pytest.mark.parametrize(("seconds_per_block", "expected_count"), [(1, 6), (2, 4), (3, 2), (9, 2)])
def test_measured_times_decide_which_increments_start(seconds_per_block, expected_count):
    clock = FakeClock()
    schedule = build_schedule(clock.start_deadline(10))
    for block in schedule.blocks:
        if schedule.admit_block(block):
            clock.advance(seconds_per_block)
            schedule.finish_blocks([block], seconds_per_block)
    assert len(schedule.complete_blocks) == expected_count
    assert clock.time == expected_count * seconds_per_block


def test_a_workers_late_block_is_abandoned_with_the_later_increments():
    clock = FakeClock()
    schedule = build_schedule(clock.start_deadline(10))
    assert all(map(schedule.admit_block, schedule.blocks))
    schedule.finish_blocks([block for block in schedule.blocks if block != (0, 3)], 1)
    assert not schedule.is_stopped
    clock.advance(11)
    assert schedule.is_stopped
    assert schedule.complete_blocks == [(0, 0), (0, 1)]


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_the_affordable_rows_use_over_half_of_the_time(power):
    clock = FakeClock()

    def run(row_count):
        clock.advance(0.05 + (row_count / 1000) ** power)

    run_on_affordable_rows(run, 10**6, 100, clock.start_deadline(60))
    assert 30 < clock.time <= 60


def test_no_pilot_runs_without_a_time_limit():
    sizes = []
    run_on_affordable_rows(sizes.append, 10**6, 100, Deadline.from_time_limit(None))
    assert sizes == [10**6]
