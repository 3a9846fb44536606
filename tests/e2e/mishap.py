"""Builds tests/programs/mishap.c against Debian's MPI libraries, and reads what muster says of it."""

import functools
import re

from cluster import ROOT, STATE, muster, run, wait_for

SOURCE = ROOT / "tests/programs/mishap.c"


@functools.cache
def mishap(library):
    program = STATE / "mishap" / library / "mishap"
    program.parent.mkdir(parents=True)
    run(f"mpicc.{library}", "-g", "-O2", "-fopenmp", "-D_GNU_SOURCE", "-o", program, SOURCE).ok()
    return program


def place(text, source=SOURCE):
    """Such as "mishap.c:41": the first line of code that holds TEXT."""
    lines = enumerate(source.read_text().splitlines(), 1)
    return f"{source.name}:{next(number for number, line in lines if text in line and not line.startswith(' *'))}"


def verdict_becomes(pattern, **how):
    """What `--status --stacks` prints, once its verdict matches."""
    seen = []

    def matches():
        seen[:] = [muster("--status", "--stacks", **how).out]
        return re.search(f"\n\n{pattern}\n", seen[0])

    try:
        wait_for(matches, pattern)
    except AssertionError as error:
        raise AssertionError(f"{error}, and saw:\n{seen[0]}") from None
    return seen[0]
