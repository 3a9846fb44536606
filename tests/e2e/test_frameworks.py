"""Real JAX, Lightning, Accelerate, Dask and Ray, run by the recipes of docs/python.md."""

import shlex
from subprocess import PIPE

import pytest

from cluster import PYTHON, Job, address, muster, run
from recipes import PROGRAMS, RESULTS, environment, recipe, remove_own_files, results


@pytest.fixture(autouse=True)
def own_files(nothing_left):
    yield
    remove_own_files()


@pytest.mark.slow
@pytest.mark.parametrize("framework", RESULTS)
def test_the_recipe_over_ssh(framework, root):
    job = run("sh", "-c", recipe(framework), env={**environment(framework), "MUSTER_AGENT": None}, cwd=PROGRAMS, patience=170).ok()
    assert results(job.out) == RESULTS[framework] and not job.said


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["Dask", "Ray"])
def test_the_recipe_with_hosts_that_join(framework, key):
    command = f"cd {PROGRAMS}; " + recipe(framework, f"--join n1:7000 --nodes 2 --key {key}")
    first, second = [Job("sh", "-c", command, env=environment(framework), host=host) for host in ("n1", "n2")]
    assert results(first.finish(patience=170).ok().out) == RESULTS[framework]
    second.finish().ok()


@pytest.mark.slow
def test_lightning_explains_a_wrong_number_of_devices():
    command = "muster -H n1 python train_lightning.py --devices 2 --num_nodes 1"
    job = run("sh", "-c", command, env=environment("Lightning"), cwd=PROGRAMS, patience=170)
    assert job.status == 1 and "does not match the world size (1)" in job.err


@pytest.mark.parametrize("placing", ["-H n1", "-H n1,n2 -n 1", "-H n2,n1 -n 1 -rankmap 1", "-H n2,n1 -n 1 --rankfile ranks",
                                     "-H n2,n1 -n 1 --spares 1 --check '[ $(hostname) = n1 ]'"])
def test_the_ports_for_jax_and_for_helpers_are_free(placing, tmp_path):
    """Rank 0 runs on n1. With these ports taken there, about half of muster's first choices would have a clash."""
    (tmp_path / "ranks").write_text("rank 0=n1 slot=0\n")
    hold = ("import socket, sys;"
            "held = [socket.create_server(('', port)) for port in range(61440, 62440)];"
            "print('ready', flush=True); sys.stdin.read()")
    listen = ("import os, socket; e = os.environ; assert socket.gethostname() == 'n1';"
              "ports = e['JAX_COORDINATOR_ADDRESS'].split(':')[1], e['MUSTER_HEAD_PORT'], e['MASTER_PORT'];"
              "held = [socket.create_server(('', int(port))) for port in ports]")
    holder = Job(PYTHON, "-c", hold, host="n1", stdin=PIPE).expect("ready")
    for _ in range(8):
        muster(*shlex.split(placing), PYTHON, "-Sc", listen, cwd=tmp_path).ok()
    holder.finish(b"").ok()


def test_jax_follows_the_users_settings_and_musters_gpus():
    show = ["-H", "n2:2,n1", "sh", "-c", "echo $JAX_COORDINATOR_ADDRESS $JAX_LOCAL_DEVICE_IDS"]
    assert muster(*show, env={"JAX_COORDINATOR_PORT": 99}).ok().lines == [f"{address('n2')}:99"] * 3
    mine = ["-x", "JAX_COORDINATOR_ADDRESS=mine:1", "-x", "CUDA_VISIBLE_DEVICES=4,5,6,7"]
    assert muster(*mine, "--gpus-per-rank", "2", *show).ok().lines == ["mine:1 0,1"] * 3


def test_a_lone_rank_tells_jax_of_all_its_hosts_gpus(mount, tmp_path):
    for name in ("null", "nvidiactl", "nvidia0", "nvidia1", "nvidia2"):
        (tmp_path / name).touch()
    mount("n1", f"--bind {tmp_path}", "/dev")
    show = ["sh", "-c", "echo ids=$JAX_LOCAL_DEVICE_IDS"]
    assert muster("-H", "n1", *show).ok().lines == ["ids=0,1,2"]
    assert muster("-H", "n1:2", *show).ok().lines == ["ids="] * 2
