"""fit.py RATE: a small program that can be restarted. It fits a number by gradient descent, and saves after each step."""

import json
import sys
from pathlib import Path


def main(rate: float) -> None:
    checkpoint = Path(f"fit-{rate}.json")
    step, guess = json.loads(checkpoint.read_text()) if checkpoint.exists() else (0, 0.0)
    while step < 50:
        step, guess = step + 1, guess - rate * 2 * (guess - 42)
        if abs(guess) > 1e6:
            raise OverflowError(f"diverged at step {step}")
        # The rename is atomic, so a crash leaves the old checkpoint or the new one.
        checkpoint.with_suffix(".new").write_text(json.dumps([step, guess]))
        checkpoint.with_suffix(".new").replace(checkpoint)
    print(f"rate {rate}: {guess:.3f}")


if __name__ == "__main__":
    main(float(sys.argv[1]))
