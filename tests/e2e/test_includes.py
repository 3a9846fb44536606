"""The check of includes in `make lint` fails where it should."""

import pytest

from cluster import ROOT, run

SOUND = {"base/a.h": [], "base/a.c": ["base/a.h"], "link/b.h": ["base/a.h"], "boot/agent/c.h": ["link/b.h"],
         "boot/d.h": ["boot/agent/c.h"], "main.c": ["boot/d.h"]}


@pytest.mark.parametrize("more, complaint", [
    ({}, ""),
    ({"base/e.c": ["link/b.h"]}, "link comes after base"),
    ({"link/deep/e.c": ["boot/agent/c.h"]}, "boot comes after link"),
    ({"boot/agent/c.c": ["boot/d.h"]}, "a cycle of includes"),
    ({"base/e.c": ["../link/b.h"]}, "is not named from"),
    ({"novel/e.c": []}, "has no place in the order")])
def test_includes(more, complaint, tmp_path):
    for name, includes in {**SOUND, **more}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f'#include "{each}"\n' for each in includes))
    job = run(ROOT / "ci/includes", tmp_path)
    assert job.status == bool(complaint) and complaint in job.err
