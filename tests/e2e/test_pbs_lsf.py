"""PBS and LSF, through the stand-ins for their agents in tests/cluster."""

import shutil
import signal

import pytest

from cluster import ACTOR, ENV, MUSTER, ROOT, greetings, mpi, muster, script, start

STAND_INS = ROOT / "tests/cluster"
RANKS = ["head", "n1", "n1", "n2"]
LSF = {"LSB_JOBID": 7, "LSB_MCPU_HOSTS": "head 1 n1 2 n2 1 ", "LSF_BINDIR": STAND_INS, "MUSTER_AGENT": None}


@pytest.fixture
def pbs(tmp_path):
    """A job's environment."""
    (tmp_path / "nodes").write_text("".join(f"{host}\n" for host in RANKS))
    (tmp_path / "job.out").touch()
    return {"PBS_ENVIRONMENT": "PBS_BATCH", "PBS_JOBID": "7.head", "PBS_NODEFILE": tmp_path / "nodes", "PBS_NODENUM": 0,
            "TESTBED_JOB_OUTPUT": tmp_path / "job.out", "PATH": f"{STAND_INS}:{ENV['PATH']}", "MUSTER_AGENT": None}


def wrapped(pbs, tmp_path, text):
    """Puts a script in front of the stand-in."""
    script(tmp_path / "pbs_tmrsh", f'{text}\nexec {STAND_INS}/pbs_tmrsh "$@"')
    return {**pbs, "PATH": f"{tmp_path}:{pbs['PATH']}"}


def test_pbs_needs_no_option_and_leaves_the_jobs_output_alone(pbs):
    job = muster(mpi("openmpi4"), env=pbs).ok()
    assert [row["host"] for row in job.fields("rank")] == RANKS and job.err == ""
    assert muster("sh", "-c", "echo $PBS_NODENUM", env=pbs).ok().lines == ["0", "1", "1", "2"]
    assert pbs["TESTBED_JOB_OUTPUT"].read_text() == ""


def test_pbs_with_a_key_file_runs_one_task_on_each_host(pbs, key, tmp_path):
    assert muster("--key", key, ACTOR, "hello", env=wrapped(pbs, tmp_path, f"echo $1 >>{tmp_path}/log")).ok().lines == greetings(RANKS)
    assert sorted((tmp_path / "log").read_text().split()) == ["n1", "n2"] and pbs["TESTBED_JOB_OUTPUT"].read_text() == ""


def test_pbs_agent_is_found_through_its_configuration(pbs, tmp_path):
    (tmp_path / "bin").symlink_to(STAND_INS)
    (tmp_path / "pbs.conf").write_text(f"PBS_SERVER=head\nPBS_EXEC={tmp_path}\n")
    job = muster("-v", ACTOR, "hello", env={**pbs, "PATH": ENV["PATH"], "PBS_CONF_FILE": tmp_path / "pbs.conf"})
    assert job.ok().lines == greetings(RANKS) and "bin/pbs_tmrsh n1" in job.err


@pytest.mark.parametrize("first_run", ['h=$1; shift; set -- n2 "$@"', 'h=$1; shift; set -- $h setpriv --reuid 65534 "$@"'],
                         ids=["on another host", "as another user"])
def test_pbs_daemon_that_the_agent_does_not_confirm_is_refused(first_run, pbs, root, tmp_path):
    shutil.copy(MUSTER, shared := ROOT.parent / "pbs-muster")
    env = wrapped(pbs, tmp_path, f"if mkdir {tmp_path}/ran 2>/dev/null; then {first_run}; fi")
    job = muster("-H", "n1", "--remote-path", shared, "touch", tmp_path / "rank", env=env)
    job.fails(125, "cannot start on n1: pbs_tmrsh exited with status 125", hint="the job's own output")
    assert "does not expect this call" in pbs["TESTBED_JOB_OUTPUT"].read_text() and not (tmp_path / "rank").exists()


def test_pbs_success_is_no_confirmation(pbs, tmp_path):
    job = muster("-H", "n1", "true", env=wrapped(pbs, tmp_path, f"mkdir {tmp_path}/ran 2>/dev/null || exit 0"))
    job.fails(125, "cannot start on n1: pbs_tmrsh exited with status 0", hint="--key")


def test_pbs_errors_name_the_cause(pbs, uninstalled):
    muster("-H", "n3", "true", env=pbs).fails(125, 'host "n3" is not a node in job')
    uninstalled("n2")
    muster("true", env=pbs).fails(125, "cannot start on n2: pbs_tmrsh exited with status 126", hint=f"pbs_tmrsh n2 {MUSTER}")


def test_pbs_tasks_end_when_the_launcher_is_killed(pbs):
    job = start(ACTOR, "wait", env=pbs)
    job.ready(4)
    assert job.signal(signal.SIGKILL).finish().status == -signal.SIGKILL  # nothing_left checks the rest


def test_pools(pbs):
    for env in (pbs, LSF):
        assert muster("--pool", MUSTER, ACTOR, "hello", env=env).ok().lines == greetings(RANKS)
    assert pbs["TESTBED_JOB_OUTPUT"].read_text() == ""


def test_lsf_copies_muster_through_blaunch(uninstalled):
    uninstalled("n1 n2")
    job = muster("-v", ACTOR, "hello", env=LSF)
    assert job.ok().lines == greetings(RANKS) and job.err.count("blaunch n") == 2
