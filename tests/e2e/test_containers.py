"""Podman, with no registry and no way out. The base image is a Debian root that `make` prepares."""

import re
import shutil
import signal

import pytest

from cluster import ACTOR, BUILD, CONDA, ROOT, STATE, Job, greetings, mpi, muster, run, wait_for

pytestmark = pytest.mark.containers
EXAMPLES = ROOT / "docs/examples"
CACHE = CONDA.parent
PODMAN = {"CONTAINERS_STORAGE_CONF": STATE / "storage.conf", "CONTAINERS_CONF": STATE / "containers.conf"}
LOCKED_DOWN = ["--user", "4711:4711", "--read-only", "--passwd=false", "--cap-drop=all"]


def podman(*args, **how):
    return run("podman", *args, env=PODMAN, patience=600, **how).ok()


def build(name, context, *options):
    podman("build", "-q", "--pull=never", "--isolation=chroot", "-t", f"localhost/{name}", *options, context)


@pytest.fixture(scope="module", autouse=True)
def images():
    # Debian's crun knows only cgroup 2. The containers stay in our own cgroup.
    run("sh", "-ec", f"mount -t cgroup2 -o ro none /sys/fs/cgroup; mkdir {STATE}/context").ok()
    PODMAN["CONTAINERS_STORAGE_CONF"].write_text(
        f'[storage]\ndriver="overlay"\ngraphroot="{BUILD}/images"\nrunroot="/run/podman"\n')
    PODMAN["CONTAINERS_CONF"].write_text(
        '[containers]\ncgroups="disabled"\ndefault_ulimits=[]\n[engine]\ncgroup_manager="cgroupfs"\nruntime="crun"\n'
        'events_logger="file"\n[network]\nnetwork_backend="netavark"\nnetwork_config_dir="/run/networks"\n')
    podman("import", "-q", CACHE / "base.tar", "localhost/base")
    build("muster", ROOT, "--build-arg", "BUILDER=localhost/base", "--build-arg", f"CACHE={CACHE}", "-v", f"{CACHE}:{CACHE}")
    build("with-muster", EXAMPLES, "--build-arg", "BASE=localhost/base", "--build-arg", "MUSTER=localhost/muster")
    for library in ("mpich4", "openmpi4"):
        shutil.copy(mpi(library), STATE / "context/solver")
        (STATE / "context/Dockerfile").write_text("FROM localhost/with-muster\nCOPY solver /\n")
        build(library, STATE / "context")
    podman("network", "create", "--internal", "job")
    yield
    podman("rmi", "--all", "--force")


@pytest.fixture
def container(key):
    key.chmod(0o644)
    yield lambda name, image, *args, options=(): Job(
        "podman", "run", "--rm", "--pull=never", "--network", "job", "--name", name, "--hostname", name,
        "-v", f"{key}:/secret/key:ro", "-v", f"{ACTOR}:/actor:ro", *options, f"localhost/{image}", *args, env=PODMAN)
    podman("rm", "--all", "--force", "--time", "0")


def join(nodes):
    return ["--join", "c0:7000", "--nodes", nodes, "--ppn", "1", "--key", "/secret/key"]


def test_image_holds_the_same_file_as_a_build_here(container):
    job = container("c0", "with-muster", "-n", "1", "sha256sum", "/usr/local/bin/muster")
    assert job.finish().ok().out.split()[0] == run("sha256sum", BUILD / "muster").out.split()[0]


def test_image_holds_the_libraries_copyright_notices(tmp_path):
    podman("create", "--name", "notices", "localhost/muster")
    podman("cp", "notices:/usr/share/doc/muster/copyright", tmp_path / "copyright")
    podman("rm", "notices")
    assert (tmp_path / "copyright").read_text() == (BUILD / "copyright").read_text() != ""


def test_scratch_image_as_any_user_exits_with_the_jobs_status(container):
    jobs = [container(f"c{i}", "muster", *join(3), "/actor", "exit", "6", options=LOCKED_DOWN) for i in (2, 1, 0)]
    assert [job.finish().status for job in jobs] == [6] * 3 and "rank 2 on c2 exited with status 6" in jobs[2].err


def test_stopping_one_container_ends_them_all(container):
    jobs = [container(f"c{i}", "muster", *join(3), "/actor", "wait", options=LOCKED_DOWN) for i in range(3)]
    jobs[0].ready(3)
    podman("stop", "c1")
    assert [job.finish().status for job in jobs] == [125] * 3 and "lost c1" in jobs[0].err


@pytest.mark.parametrize("library", ["mpich4", "openmpi4"])
def test_mpi_with_the_kubernetes_examples_command(library, container):
    args = re.search(r"args: \[(.*)\]", (EXAMPLES / "kubernetes.yaml").read_text())[1].replace('"', "").split(", ")
    jobs = [container(f"solver-{i}", library, *args, options=[
        "-e", f"JOB_COMPLETION_INDEX={i}", "--network-alias", f"solver-{i}.solver", "--shm-size", "1g"]) for i in (2, 1, 0)]
    for i, job in zip((2, 1, 0), jobs):
        assert [row["host"] for row in job.finish().ok().fields("rank")] == [f"solver-{i}"] * 2


def test_podman_exec_as_the_agent_into_containers_with_no_shell(container):
    idlers = [container(f"c{i}", "muster", "-n", "1", "/actor", "wait") for i in range(3)]
    for idler in idlers:
        idler.ready(1)
    job = muster("--agent", "podman exec -i", "--remote-path", "/muster", "-H", "c0,c1,c2", "--wdir", "/", "/actor",
                 "hello", env=PODMAN)
    for idler in idlers:
        idler.signal(signal.SIGTERM).finish()
    assert job.ok().lines == greetings(["c0", "c1", "c2"])


def test_compose_example(key, tmp_path):
    shutil.copy(EXAMPLES / "compose.yaml", tmp_path)
    service = Job("podman", "system", "service", "--time", "0", f"unix://{STATE}/podman.sock", env=PODMAN)
    wait_for((STATE / "podman.sock").exists, "Podman's service")
    [program] = CONDA.glob("kubernetes/**/docker-compose")
    env = {"IMAGE": "localhost/openmpi4", "DOCKER_HOST": f"unix://{STATE}/podman.sock"}
    job = run(program, "up", "--pull", "never", cwd=tmp_path, env=env)
    run(program, "down", cwd=tmp_path, env=env)
    service.signal(signal.SIGTERM).finish()
    assert job.ok().out.count(" size=6 ") == 6, job.out + job.err


def test_kubernetes_example_is_accepted_by_a_real_api_server(tmp_path):
    tools = CONDA / "kubernetes/bin"
    (tmp_path / "tokens").write_text("test,admin,1,system:masters\n")
    run("openssl", "genrsa", "-out", tmp_path / "sa.key", "2048").ok()
    with open(tmp_path / "log", "w") as log:
        quiet = {"cwd": tmp_path, "stdout": log, "stderr": log}
        servers = [Job(tools / "etcd", "--data-dir", "db", **quiet), Job(
            tools / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--bind-address=127.0.0.1",
            "--advertise-address=10.77.0.1", "--token-auth-file=tokens", "--service-cluster-ip-range=10.80.0.0/24",
            "--service-account-issuer=test", "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key", **quiet)]
    kubectl = [tools / "kubectl", "--server=https://127.0.0.1:6443", "--insecure-skip-tls-verify", "--token=test"]
    wait_for(lambda: run(*kubectl, "get", "namespace", "default").status == 0, "the API server", 120)
    job = run(*kubectl, "apply", "--validate=strict", "-f", EXAMPLES / "kubernetes.yaml")
    for server in servers:
        server.signal(signal.SIGKILL).finish()
    assert job.ok().lines == ["job.batch/solver created", "secret/solver created", "service/solver created"]
