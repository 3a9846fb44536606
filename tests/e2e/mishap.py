"""Builds tests/programs/mishap.c against Debian's MPI libraries."""

import functools

from cluster import ROOT, STATE, run

SOURCE = ROOT / "tests/programs/mishap.c"


@functools.cache
def mishap(library):
    program = STATE / "mishap" / library / "mishap"
    program.parent.mkdir(parents=True)
    run(f"mpicc.{library}", "-g", "-o", program, SOURCE).ok()
    return program
