"""What sites set and run: their variables, and their sshd's limits."""

import signal
import socket

import pytest

from cluster import ACTOR, MUSTER, STATE, Job, address, mpi, muster, on, run, script, start, wait_for

SLURM_23_11 = {"HYDRA_BOOTSTRAP": "slurm", "HYDRA_LAUNCHER_EXTRA_ARGS": "--external-launcher",
               "I_MPI_HYDRA_BOOTSTRAP": "slurm", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": "--external-launcher",
               "OMPI_MCA_plm_slurm_args": "--external-launcher", "PRTE_MCA_plm_slurm_args": "--external-launcher",
               "SLURM_JOB_ID": 7, "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "1(x2)", "MUSTER_AGENT": None}


def test_slurms_variables_for_hydra_do_not_reach_ssh(root):
    job = muster("--agent", "ssh", "hostname", env=SLURM_23_11)
    assert job.ok().lines == ["n1", "n2"] and job.err == ""


def test_srun_gets_external_launcher_where_slurm_has_it(tmp_path):
    script(tmp_path / "srun", f'echo "$@" >{tmp_path}/words; exit 255')
    muster("true", env={**SLURM_23_11, "PATH": tmp_path, "OMPI_MCA_plm_rsh_args": "-oForSsh"})
    words = (tmp_path / "words").read_text().split()
    assert words.count("--external-launcher") == 1 and "-oForSsh" not in words


def test_inherited_rank_numbers_are_musters_to_set():
    pod = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "MASTER_ADDR": "mine", "MASTER_PORT": 1}
    show = ["sh", "-c", "echo $RANK/$WORLD_SIZE $LOCAL_RANK $MASTER_ADDR:$MASTER_PORT"]
    assert muster("-H", "head:2,n1", *show, env=pod).ok().lines == ["0/3 0 mine:1", "1/3 1 mine:1", "2/3 0 mine:1"]
    assert muster("-x", "WORLD_SIZE=9", "-n", "2", *show, env=pod).ok().lines == ["0/9 0 mine:1", "1/9 1 mine:1"]
    assert run("mpiexec.hydra", "-n", "2", MUSTER, "--as=rank", *show, env=pod).ok().lines == ["0/2 0 mine:1", "1/2 1 mine:1"]


def test_other_launchers_rank_numbers_are_true_or_absent():
    true = "PALS_RANKID PALS_NODEID PALS_LOCAL_RANKID PMI_LOCAL_RANK PALS_LOCAL_SIZE PMI_LOCAL_SIZE".split()
    absent = "MV2_COMM_WORLD_LOCAL_RANK FLUX_TASK_RANK JSM_NAMESPACE_RANK ALPS_APP_PE".split()
    job = muster("-H", "head:2,n1", "sh", "-c", "echo $" + " $".join(true + absent), env=dict.fromkeys(true + absent, 9))
    assert job.ok().lines == ["0 0 0 0 2 2", "1 0 1 1 2 2", "2 1 0 0 1 1"]


def test_each_pod_keeps_its_own_variables(tmp_path):
    agent = script(tmp_path / "agent", 'h=$1; shift; exec rsh $h env POD_IP=ip-$h NODE_NAME=node-$h "$@"')
    show = ["--agent", agent, "-H", "head,n1", "sh", "-c", "echo $POD_IP $NODE_NAME $POD_NAME."]
    launcher = {"POD_IP": "ip-head", "NODE_NAME": "node-head", "POD_NAME": "launcher"}
    assert muster(*show, env=launcher).ok().lines == ["ip-head node-head launcher.", "ip-n1 node-n1 ."]
    assert muster(*show, env={"NODE_NAME": "mine"}).ok().lines == ["ip-n1 mine .", "mine ."]


def test_settings_for_libpmix_reach_the_ranks():
    env = {"PMIX_MCA_gds": "^ds12", "PMIX_INSTALL_PREFIX": "/opt/pmix", "PMIX_SERVER_URI4": "outer"}
    job = muster("-H", "head,n1", "sh", "-c", "echo $PMIX_MCA_gds $PMIX_INSTALL_PREFIX $PMIX_SERVER_URI4", env=env)
    assert job.ok().lines == ["^ds12 /opt/pmix"] * 2


@pytest.mark.parametrize("name, value", [("gds", "hash"), ("gds", "^ds12"), ("psec", "native"), ("psec", "^munge")])
def test_common_settings_for_libpmix_work(name, value):
    assert len(muster("-H", "head,n1", mpi("openmpi4"), env={f"PMIX_MCA_{name}": value}).ok().fields("rank")) == 2


@pytest.fixture
def busy_sshd(root):
    """An sshd on n1 that allows one login at a time, and the connection that takes that place."""
    server = Job("/usr/sbin/sshd", "-D", "-f", STATE / "sshd_config", "-p", "2222", "-o", "MaxStartups=1", host="n1")
    wait_for(lambda: ":2222" in on("n1", "ss -ltn"), "sshd")
    with socket.create_connection((address("n1"), 2222)) as idle:
        assert idle.recv(4) == b"SSH-"
        yield idle
    server.signal(signal.SIGTERM).finish()


def test_login_is_tried_again_while_sshd_is_busy(busy_sshd):
    job = start("-v", "--agent", "ssh -p 2222", "-H", "n1", ACTOR, "hello")
    job.expect("its sshd is busy", 2, stream="stderr")
    busy_sshd.close()
    assert job.finish().ok().lines == ["0/1 n1"]


def test_sshd_that_stays_busy_is_named(busy_sshd):
    job = muster("--agent", "ssh -p 2222", "--launch-timeout", "1", "-H", "n1", "true")
    job.fails(125, "cannot start on n1: ssh brought no daemon within 1 s: .*Connection (closed|reset)", hint="MaxStartups")
