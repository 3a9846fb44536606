"""GPUs, network cards and libraries that this machine lacks, made up as their drivers and vendors lay them out."""

import platform

import pytest

from cluster import CONDA, MUSTER, PYTHON, mpi, muster, on, run

AUTO = [MUSTER, "--as=torchrun", "--nproc-per-node=auto", "--no-python", "echo", "rank"]
ONE_CPU = ["sh", "-c", 'exec taskset -c "$(cut -d " " -f 39 /proc/self/stat)" "$@"', "-"]

# Runs its arguments under a filter that, like Docker's before 20.10, answers EPERM to faccessat2 (439).
OLD_SECCOMP = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 439), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_auto_counts_gpus_or_says_why_not(mount):
    mount("n1", "-t tmpfs x", "/proc/driver")
    mount("n1", "-t tmpfs x", "/dev")
    on("n1", "touch /dev/null; for i in 0 1 2; do d=/proc/driver/nvidia/gpus/0000:0$i:00.0; mkdir -p $d;"
       "echo Device Minor: $i >$d/information; done")
    job = run(*ONE_CPU, *AUTO, host="n1").ok()
    assert job.lines == ["rank"] and "auto counts CPUs here" in job.err
    on("n1", "touch /dev/nvidia0 /dev/nvidia1 /dev/nvidia2")
    job = run(*ONE_CPU, PYTHON, "-c", OLD_SECCOMP, *AUTO, host="n1").ok()
    assert job.lines == ["rank"] * 3 and job.err == ""


def test_cray_mpich_draws_one_warning(tmp_path):
    library = tmp_path / "libmpi_gnu_123.so.12"
    run("cc", "-shared", "-x", "c", "-o", library, f"-Wl,-soname,{library.name}", "-", data=b"void MPI_Init(void) {}").ok()
    run("cc", "-o", tmp_path / "solver", f"-Wl,-rpath,{tmp_path}", library, "-x", "c", "-", "-Wl,--no-as-needed", "-x", "none", library,
        data=b"int main(void) { return 0; }").ok()
    assert muster("-H", "n1:2,n2:2", tmp_path / "solver").err.count("links Cray MPICH") == 1


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the libraries' builds are for x86_64")
def test_a_new_ucx_is_told_which_interfaces_to_avoid(alter, mount, tmp_path):
    """So it keeps the devices that muster cannot name. An older UCX does not know the syntax."""
    alter("n1 n2", "ip link add dead up type veth peer name deadx; ip link set deadx up; ip addr add 172.17.0.1/16 dev dead;"
          "ip link add br0 up type bridge; ip link set deadx master br0; ip addr add 172.18.0.1/16 dev br0",
          "ip link del dead; ip link del br0")
    for host in ("n1", "n2"):
        port = tmp_path / host / "infiniband/mlx5_0/ports/1"
        on(host, f"mkdir -p {port}; echo '4: ACTIVE' >{port}/state; cp -a /sys/class/net {tmp_path / host}")
        mount(host, f"--bind {tmp_path / host}", "/sys/class")
    for ucx_info, devices in [(CONDA / "mpich5/bin/ucx_info", "^dead"), (CONDA / "mvapich/bin/ucx_info", "eth0,mlx5_0:1")]:
        assert muster("-H", "n1,n2", ucx_info, "-c").ok().lines.count(f"UCX_NET_DEVICES={devices}") == 2
    job = muster("-H", "n1,n2", mpi("mpich5"), env={"MPIR_CVAR_CH4_NETMOD": "ucx"}).ok()
    assert len(job.fields("rank")) == 2 and "WARN" not in job.out + job.err
