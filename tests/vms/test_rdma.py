"""MPI over RDMA (Soft-RoCE), under muster and under each library's own launcher."""

import re

import pytest

from cluster import BUILD, CONDA, MUSTER, mpi, run
from finalize_race import LAUNCHERS, hangs
from guests import add_soft_roce, leftovers, on

pytestmark = pytest.mark.slow

OWN_LAUNCHERS = {
    "mpich5": [CONDA / "mpich5/bin/mpiexec.hydra", "-hosts", "n1,n2", "-n", 2],
    "openmpi5": [CONDA / "openmpi5/bin/mpirun", "--allow-run-as-root", "--prefix", CONDA / "openmpi5", "-H", "n1,n2"],
    "openmpi4": ["mpirun.openmpi", "--allow-run-as-root", "-H", "n1,n2"],
}
# Open MPI takes UCX only for devices that it knows to be fast, and Soft-RoCE is none of those.
SETTINGS = ["UCX_LOG_LEVEL=info", "OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_devices=any", "OMPI_MCA_pml_ucx_tls=any",
            "OMPI_MCA_opal_common_ucx_devices=any", "OMPI_MCA_opal_common_ucx_tls=any", "OMPI_MCA_btl=self,tcp",
            # Without this, UCX 1.13 drops Soft-RoCE's datagrams under any launcher.
            "UCX_UD_VERBS_ETH_DGID_CHECK=n"]


@pytest.fixture(autouse=True)
def soft_roce(nothing_left, undo):
    add_soft_roce("n1 n2")
    undo(on, "n1 n2", "rm -rf /dev/shm/*")  # what ranks leave when their library's own launcher kills them


def packets_sent():
    return int(on("n1", "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"))


def transports(launcher, library):
    """The transports between hosts that UCX announces. The last rank aborts, since MPI_Finalize could hang under Hydra."""
    before = packets_sent()
    job = run(*launcher, "env", *SETTINGS, mpi(library), "amid", 1, "abort", 7)
    assert job.status == 7, job.err
    assert packets_sent() > before + 100, "the data did not go by RDMA"
    return set(re.findall(r"\w+/rxe0:1|tcp/\w+", job.out + job.err))


@pytest.mark.parametrize("library", OWN_LAUNCHERS)
def test_library_picks_rdma_as_under_its_own_launcher(library):
    chosen = transports([MUSTER, "-H", "n1,n2"], library)
    assert "rc_verbs/rxe0:1" in chosen and not leftovers("n1 n2")
    assert chosen == transports(OWN_LAUNCHERS[library], library)


def test_mpich_5_finalizes_though_one_rank_is_late():
    late = ["env", f"LD_PRELOAD={BUILD}/programs/late_disconnect.so"]
    assert not hangs([*LAUNCHERS["muster"], *late])
    assert hangs([*LAUNCHERS["Hydra"], *late])
