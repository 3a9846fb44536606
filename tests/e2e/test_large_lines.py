"""Command lines that are large, or ask for too much."""

import resource

from cluster import muster

LITTLE_MEMORY = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (100_000_000,) * 2)}


def test_too_many_ranks_for_one_host_are_refused_in_little_memory():
    muster("-n", "4194304", "true", **LITTLE_MEMORY).fails(125, "head would run 4194304 ranks, and the limit for one host is 65535")
    muster("--dry-run", "-n", "65535", "true").ok()
    muster("--dry-run", "-H", "a,b", "-n", "131071", "true").fails(125, "a would run 65536 ranks")


def test_programs_share_the_global_variables():
    variables = [word for i in range(10) for word in ("-genv", f"V{i}", "v" * 100_000)]
    assert "500 ranks" in muster("--dry-run", *variables, *["x", ":"] * 499, "x", **LITTLE_MEMORY).ok().out
