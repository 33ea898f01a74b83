"""A small share of the population of bursts, in a busy site and in real recordings."""

import pytest
from burst_population import busy_observation, found, real_observation
from program import BINARY


def test_bursts_of_every_shape_are_found_at_a_busy_site(both):
    command = [BINARY, "search", "--backend", both.backend, "--dm", "1800"]
    bursts, false, _ = busy_observation(command, "1000-1500 MHz", seed=1, count=25)
    counted = [burst for burst in bursts if burst.counts]
    assert len(counted) >= 22
    assert [burst for burst in counted if not found(burst)] == []
    assert false == []


@pytest.mark.parametrize("names", [["parkes_8bit.fil", "parkes_8bit_next.fil"], ["frb_dm475_beam28.fil"]])
def test_bursts_are_found_in_real_recordings(both, samples, names):
    command = [BINARY, "search", "--backend", both.backend]
    bursts = [real_observation(command, [samples / name for name in names], seed)[0][0] for seed in range(4)]
    assert [found(burst) for burst in bursts if burst.counts] in ([True] * 3, [True] * 4)


@pytest.mark.parametrize("name", ["parkes_8bit_next.fil", "parkes_2bit.fil"])
def test_real_interference_gives_no_candidate_at_any_dm(both, samples, name):
    both.search(samples / name)
    assert [c for c in both.candidates() if c["verdict"] == "candidate" and abs(c["dm"] - 56.75) > 1.5] == []
