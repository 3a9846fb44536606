"""Random jobs and faults in one pool. POOL_SEEDS says how many pools."""

import os
import random

import pytest

from pool_faults import pool_with_faults


@pytest.mark.parametrize("seed", range(int(os.environ.get("POOL_SEEDS", 4))))
def test_random_jobs_and_faults(seed):
    pool_with_faults(random.Random(seed))
