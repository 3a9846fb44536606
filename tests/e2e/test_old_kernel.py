"""Without the system calls and flags that came after Linux 3.10. The rsh agent hands that on to every host."""

import pytest

from cluster import BUILD, MUSTER, run

OLD_KERNEL = BUILD / "programs/old_kernel"


@pytest.mark.parametrize("hosts", ["head", "n1,n2"])
def test_strays_are_ended(hosts):
    """nothing_left would find them."""
    job = run(OLD_KERNEL, MUSTER, "-H", hosts, "--fanout", "1", "sh", "-c", "setsid sleep 300 <&- >&- 2>&- & echo ran")
    assert job.ok().lines == ["ran"] * len(hosts.split(",")) and not job.said
