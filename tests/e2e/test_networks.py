import json
import signal
from pathlib import Path

import pytest

from cluster import ACTOR, CONDA, address, greetings, mpi, muster, on, run, start

THREE = ["-H", "n1,n2,n3"]
ADVICE = ["sh", "-c", "echo ${UCX_NET_DEVICES:--} ${OMPI_MCA_btl_tcp_if_include:--} ${NCCL_SOCKET_IFNAME:--}"]


@pytest.fixture
def dead_end(alter):
    """dead_end(HOSTS, NAME, ADDRESS) adds an interface that leads nowhere, and is listed before eth0."""
    def add(hosts, name, cidr):
        alter(hosts, f"ip link add {name} index 8000 up type veth peer name {name}x index 8001; ip link set {name}x up;"
              f"ip addr add {cidr} dev {name}", f"ip link del {name}")
    return add


@pytest.fixture
def docker0(dead_end):
    dead_end("head n1 n2 n3", "docker0", "172.17.0.1/16")


@pytest.fixture
def public_head(dead_end, alter):
    """The nodes have a route to the head's public address, on which all is dropped."""
    dead_end("head", "pub0", "192.0.2.1/24")
    alter("n1 n2 n3", "ip route add 192.0.2.0/24 via 10.77.9.9; ip neigh replace 10.77.9.9 lladdr 2:0:0:0:0:9 dev eth0",
          "ip route del 192.0.2.0/24")


def hosts_of(job):
    return [row["host"] for row in job.ok().fields("rank")]


@pytest.mark.parametrize("line", ["", "127.0.1.1 head"])
def test_heads_name_is_not_needed(line, mount, tmp_path):
    (tmp_path / "hosts").write_text(line + "\n")
    mount("head n1 n2 n3", f"--bind {tmp_path}/hosts", "/etc/hosts")
    assert muster("-H", "head,n1,n2,n3", ACTOR, "hello").ok().lines == greetings(["head", "n1", "n2", "n3"])


def test_same_address_on_every_host(library, docker0):
    assert hosts_of(muster("-H", "n1:2,n2,n3", "--fanout", "1", mpi(library))) == ["n1", "n1", "n2", "n3"]


def test_story_3_front_end_with_two_addresses_runs_a_rank(library, public_head):
    assert hosts_of(muster("-np", "3", "-host", "head,n1,n2", mpi(library))) == ["head", "n1", "n2"]


def test_ranks_are_steered_only_when_a_network_is_shown_bad(request):
    assert set(muster(*THREE, *ADVICE).ok().lines) == {"- - -"}
    request.getfixturevalue("docker0")
    assert set(muster(*THREE, *ADVICE).ok().lines) == {"eth0 10.77.0.0/16 =eth0"}
    assert set(muster(*THREE, "--net", "none", *ADVICE).ok().lines) == {"- - -"}
    assert set(muster(*THREE, "--net", "172.17.0.0/16", *ADVICE).ok().lines) == {"docker0 172.17.0.0/16 =docker0"}
    own = ["--mca", "btl_tcp_if_exclude", "docker0", "-x", "UCX_NET_DEVICES=mine"]
    assert set(muster(*THREE, *own, *ADVICE).ok().lines) == {"mine - =eth0"}
    muster(*THREE, "--net", "ib0", "true").fails(125, "n1 has no interface that matches --net ib0")


@pytest.mark.parametrize("file, line, variable, advice", [
    (".openmpi/mca-params.conf", "btl_tcp_if_exclude = lo,docker0", "HOME", "eth0 - =eth0"),
    ("openmpi-mca-params.conf", "btl_tcp_if_include=eth0\r", "OPAL_SYSCONFDIR", "eth0 - =eth0"),
    ("openmpi-mca-params.conf", "# btl_tcp_if_include = eth0", "OPAL_SYSCONFDIR", "eth0 10.77.0.0/16 =eth0"),
    ("etc/openmpi-mca-params-override.conf", "btl_tcp_if_include = eth0", "OPAL_PREFIX", "eth0 - =eth0"),
    ("ucx.conf", "UCX_NET_DEVICES=all", "UCX_CONFIG_DIR", "- 10.77.0.0/16 =eth0"),
    (".nccl.conf", "NCCL_SOCKET_IFNAME=^docker", "HOME", "eth0 10.77.0.0/16 -"),
])
def test_settings_in_files_beat_steering(file, line, variable, advice, docker0, tmp_path):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(line + "\n")
    assert set(muster(*THREE, *ADVICE, env={variable: tmp_path}).ok().lines) == {advice}


@pytest.mark.parametrize("name, directory", [
    ("openmpi4", "/etc/openmpi"), pytest.param("openmpi3", CONDA / "openmpi3/etc", marks=pytest.mark.slow),
    pytest.param("openmpi5", CONDA / "openmpi5/etc", marks=pytest.mark.slow)])
def test_open_mpi_whose_own_file_excludes_an_interface(name, directory, docker0, mount, tmp_path):
    """It refuses to start if it is given interfaces to include as well."""
    file = Path(directory) / "openmpi-mca-params.conf"
    (tmp_path / "conf").write_text(file.read_text() + "btl_tcp_if_exclude = lo,docker0,docker0x\npml = ob1\n")
    mount("n1 n2 n3", f"--bind {tmp_path}/conf", file)
    job = muster(*THREE, mpi(name))
    assert hosts_of(job) == ["n1", "n2", "n3"] and "if_include" not in job.err


def test_steering_keeps_a_faster_fabric(docker0, mount):
    port = "/sys/class/infiniband/mlx5_0/ports/1"
    mount("n1 n2", "-t tmpfs x", "/sys/class")
    for host in ("n1", "n2"):
        on(host, f"mkdir -p {port}; echo '4: ACTIVE' >{port}/state")
    assert set(muster("-H", "n1,n2", "sh", "-c", "echo $UCX_NET_DEVICES").ok().lines) == {"eth0,mlx5_0:1"}


def test_master_address_is_one_that_all_can_reach(public_head):
    job = muster("-H", "head,n1", "sh", "-c", "echo $MASTER_ADDR")
    assert job.ok().lines == [address("head")] * 2


@pytest.mark.parametrize("verdict", ["drop", "reject"])
def test_head_that_accepts_no_connection(verdict, firewall):
    firewall("head", f"tcp flags == syn {verdict}")
    data = bytes(range(256)) * 20_000
    job = muster("-v", *THREE, "--fanout", "2", "cat", data=data).ok()
    assert job.raw == data and job.err.count("linked over the agent") == 2


def test_link_over_the_agent_survives_ctrl_z(firewall):
    firewall("head", "tcp flags == syn reject")
    job = start("-H", "n1", "--host-timeout", "0.5", ACTOR, "wait")
    job.ready(1)
    job.signal(signal.SIGTSTP)
    run("sleep", "1.5")
    job.signal(signal.SIGCONT).signal(signal.SIGUSR1).finish().fails(138, "rank 0 on n1 was killed by SIGUSR1")


def test_ipv6_alone(alter):
    for host in ("head", "n1", "n2", "n3"):
        alter(host, f"ip addr del {address(host)}/16 dev eth0; ip addr add fd77::{{number}}/64 dev eth0 nodad",
              f"ip addr add {address(host)}/16 dev eth0; ip addr del fd77::{{number}}/64 dev eth0")
    job = muster("-v", *THREE, "--fanout", "1", ACTOR, "pmi", "8", "3").ok()
    assert job.err.count("linked by TCP, from fd77::") == 3


def test_port_range(firewall):
    for host in ("head", "n1", "n2"):
        firewall(host, "iif != lo tcp dport != 7100-7102 tcp flags == syn drop")
    job = start("-v", *THREE, "--fanout", "1", ACTOR, "wait", env={"MPIEXEC_PORT_RANGE": "7100:7102"})
    job.ready(3)
    assert ":7100" in on("n1", "ss -ltn")
    muster("-H", "n1", "--ports", "7100", "true").fails(125, "cannot listen on a port from 7100 to 7100")
    assert job.signal(signal.SIGTERM).finish().err.count("linked by TCP") == 3


def doctor(*args):
    job = muster("--doctor", "--json", *args)
    result = json.loads(job.out)
    checks = [{**check, "host": host["name"]} for host in result["hosts"] for check in host["checks"]]
    problems = [check for check in checks + result["network"] if not check["ok"]]
    assert job.status == (125 if problems else 0) and all(check["remedy"] for check in problems)
    return result, problems


def test_doctor_passes_a_healthy_cluster_and_shows_differences(docker0, mount):
    mount("n2", "-t tmpfs -o size=100m shm", "/dev/shm")
    out = muster("--doctor", "-H", "head,n1,n2,n3", mpi("mpich4")).ok().out
    assert "differs /dev/shm      100 MiB (n2)" in out and "10.77.0.0/16 connects all 12 pairs" in out
    assert "172.17.0.0/16 fails for 12 of 12 pairs, so muster keeps the ranks off it" in out
    for check in ("login", "directory", "program", "libraries", "MPI library", "open files", "clock"):
        assert f"ok      {check}" in out


def test_doctor_names_a_cut_pair_that_the_tree_never_uses(firewall):
    firewall("n3", f"ip saddr {address('n2')} tcp flags == syn reject with tcp reset")
    _, problems = doctor(*THREE)
    assert [check["value"] for check in problems] == ["n2 cannot reach n3 at 10.77.1.3: Connection refused"]


def test_doctor_finds_what_would_stop_a_job(alter, mount):
    mount("n1", "--bind /dev/null", mpi("mpich4"))
    mount("n2", "-t tmpfs -o size=1m x", "/dev/shm")
    alter("n1 n2", "mkdir /tmp/d", "rmdir /tmp/d")
    _, problems = doctor("-H", "n1,nowhere,n2,n3", "--fanout", "1", "--wdir", "/tmp/d", mpi("mpich4"))
    assert {(check["host"], check["check"]) for check in problems} == {
        ("n1", "program"), ("nowhere", "login"), ("n2", "/dev/shm"), ("n3", "directory")}


def test_doctor_names_a_missing_library(alter, tmp_path):
    alter("n1", "echo 'int f;' | gcc -shared -x c -o /tmp/libmine.so -", "rm /tmp/libmine.so")
    on("n1", f"echo 'int main(){{}}' | gcc -x c - -o {tmp_path}/x -Wl,--no-as-needed,-rpath,/tmp -L/tmp -lmine")
    _, problems = doctor("-H", "n1,n2", tmp_path / "x")
    assert [(check["host"], "needs libmine.so" in check["value"]) for check in problems] == [("n2", True)]


@pytest.mark.large
def test_doctor_states_its_sample_on_a_large_cluster():
    result, _ = doctor("-H", "n[1-40]")
    assert "8 others" in result["pairs_tried"] and "all 320 pairs" in result["network"][0]["value"]


@pytest.mark.parametrize("setting, name, network", [
    ("ip addr add 192.0.2.1/24 dev odd0 label odd0:a", "odd0:a", "192.0.2.0/24"),
    ("ip addr add 192.0.2.1 peer 198.51.100.1 dev odd0", "odd0", "192.0.2.1/32"),
    ("for i in $(seq 200); do ip addr add 127.1.0.$i/32 dev lo; done; ip addr add 192.0.2.1/25 dev odd0", "odd0", "192.0.2.0/25"),
    ("ip addr add 192.0.2.1/24 dev odd0; ip link set odd0 down", "odd0", None),
], ids=["alias", "point to point", "many addresses", "down"])
def test_interfaces_are_read_as_ip_shows_them(setting, name, network, alter):
    alter("n1", f"ip link add odd0 up type veth peer name odd0x; {setting}", "ip link del odd0; ip addr flush dev lo to 127.1.0.0/24")
    job = muster("-H", "n1", "--net", name, "sh", "-c", "echo $OMPI_MCA_btl_tcp_if_include")
    if network:
        assert job.ok().lines == [network]
    else:
        job.fails(125, f"n1 has no interface that matches --net {name}")
