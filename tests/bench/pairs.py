"""Compares two contenders that may differ by only a few percent, on a machine whose speed varies by far more."""

import statistics
import time


def run_pairs(measure, first, second, rounds):
    """Yields what MEASURE gives for the two, pair by pair, for at least 3 s a round. Each contender goes first in every
    other pair, since a run is slowed by what the one before left to the kernel."""
    count, began = 0, time.monotonic()
    while count < max(rounds, 6) or time.monotonic() - began < 3 * rounds:
        order = -1 if count % 2 else 1
        yield [measure(contender) for contender in (first, second)[::order]][::order]
        count += 1


def describe(ratios):
    """The median, with the sign test's 95% interval."""
    ratios = sorted(ratios)
    outside = max(int(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5) - 1, 0)
    return f"{statistics.median(ratios):.3f}, between {ratios[outside]:.3f} and {ratios[-1 - outside]:.3f}"
