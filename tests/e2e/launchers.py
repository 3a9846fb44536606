"""The same job as a command for muster, and for the launcher that comes with a library."""

import pytest

from cluster import CONDA, MUSTER, STATE

LIBRARIES = ["mpich3", "mpich4", "mpich5", "mvapich", "intel", "openmpi3", "openmpi4", "openmpi5"]
RSH = f"{STATE}/bin/rsh"


def where(hosts, each):
    return ",".join(f"{host}:{each}" for host in hosts)


def under_muster(hosts, each, bound):
    """EACH ranks on each of HOSTS, or on this host if there are none. Bound ranks get a core each."""
    return [MUSTER, *(["-H", where(hosts, each)] if hosts else ["-n", str(each)]), "--bind-to", "core" if bound else "none"]


def under_its_own(library, hosts, each, bound):
    count = ["-n", str(each * max(len(hosts), 1))]
    binding = "core" if bound else "none"
    if "openmpi" in library:
        launcher = "mpirun.openmpi" if library == "openmpi4" else f"{CONDA}/{library}/bin/mpirun"
        agent = ["--prtemca", "plm_ssh_agent", RSH] if library == "openmpi5" else ["--mca", "plm_rsh_agent", RSH]
        remote = [*agent, "-H", where(hosts, each)] if hosts else []
        return [launcher, "--allow-run-as-root", *remote, *count, "--map-by", "core", "--bind-to", binding]
    launcher = "mpiexec.hydra" if library == "mpich4" else f"{CONDA}/{library}/bin/mpiexec.hydra"
    word = "-bootstrap" if library == "intel" else "-launcher"
    remote = [word, "rsh", f"{word}-exec", RSH, "-hosts", ",".join(hosts), "-ppn", str(each)] if hosts else []
    if library == "intel":
        return [launcher, *remote, *count, "-genv", *(["I_MPI_PIN_DOMAIN", "core"] if bound else ["I_MPI_PIN", "0"])]
    return [launcher, *remote, *count, "-bind-to", binding]


def can_spawn(library):
    if library == "mpich4":
        pytest.skip("MPICH 4.0 on UCX cannot spawn or connect, under Hydra either")
