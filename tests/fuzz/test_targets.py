"""The fuzzer's targets, on their seeds and on what it has found."""

import pytest

from tests.fuzz.targets import SEEDS


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_every_seed_and_its_start_passes_the_targets_own_assertions(target):
    for seed in SEEDS[target]:
        for end in range(len(seed), 0, -max(len(seed) // 20, 1)):
            target(seed[:end])
