import platform
import signal

import pytest

from cluster import ACTOR, BUILD, CONDA, MUSTER, ROOT, Job, greetings, mpi, muster, run

pytestmark = pytest.mark.slow
MAKE = ["make", "-s", "-j4", f"CACHE={CONDA.parent}"]
FOREIGN = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def runs_mpi(launcher, **how):
    job = run(launcher, "-H", "head,n1", mpi("openmpi4"), cwd="/", **how)
    return [row["host"] for row in job.ok().fields("rank")] == ["head", "n1"]


def test_the_libraries_are_built_without_the_callers_settings(tmp_path):
    (tmp_path / "gcc").write_text(f"#!/bin/sh\nenv >{tmp_path}/seen\nexit 1\n")
    (tmp_path / "gcc").chmod(0o755)
    run("env", f"PATH={tmp_path}:/usr/bin:/bin", "DESTDIR=/elsewhere", "CPPFLAGS=-Delsewhere",
        ROOT / "vendor/build", platform.machine(), tmp_path / "prefix", CONDA.parent / "sources")
    assert "elsewhere" not in (tmp_path / "seen").read_text()


def test_a_clone_builds_the_same_bytes_and_installs(tmp_path):
    run("git", "-c", "safe.directory=*", "clone", "-q", f"file://{ROOT}", tmp_path / "clone").ok()
    run("cp", "-r", ROOT / "src", ROOT / "vendor", ROOT / "Makefile", tmp_path / "clone").ok()  # with what is not yet committed
    run(*MAKE, "-C", tmp_path / "clone", "install", f"DESTDIR={tmp_path}", "PREFIX=/opt", patience=170).ok()
    assert (tmp_path / "opt/bin/muster").read_bytes() == (BUILD / "muster").read_bytes()
    assert sorted(path.name for path in (tmp_path / "opt/bin").iterdir()) == ["muster", "muster-rank", "musterd"]
    assert runs_mpi(tmp_path / "opt/lib/muster/bin/mpirun")

    completion = tmp_path / "opt/share/bash-completion/completions/muster"
    ask = f". {completion}; COMP_WORDS=({MUSTER} --ship); COMP_CWORD=1; _muster; echo ${{COMPREPLY[@]}}"
    assert run("bash", "-c", ask).ok().out == "--ship --ship-file\n"

    unit = (ROOT / "docs/examples/musterd.service").read_text().replace("/usr/local", f"{tmp_path}/opt")
    (tmp_path / "musterd.service").write_text(unit)
    assert run("systemd-analyze", "verify", tmp_path / "musterd.service").ok().err == ""
    muster("--keygen", tmp_path / "key").ok()
    command = unit.split("ExecStart=")[1].splitlines()[0].replace("%d", str(tmp_path))
    daemon = Job(*command.split(), host="n1").expect("listening", stream="stderr")
    assert muster("--connect", "7000", "--key", tmp_path / "key", "-H", "n1", "hostname").ok().out == "n1\n"
    daemon.signal(signal.SIGTERM).finish().ok()


def test_debian_package(tmp_path):
    run(*MAKE, "-C", ROOT, "deb", patience=170).ok()
    (tmp_path / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={tmp_path}", "--install", *BUILD.glob("muster_*.deb")).ok()
    assert runs_mpi(tmp_path / "usr/lib/muster/bin/mpiexec")


def test_dist_has_checksums_and_its_other_file_runs_a_job():
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=BUILD / "dist").ok().out.count(": OK") == 4
    [file] = (BUILD / "dist").glob(f"muster-*-{FOREIGN}")
    qemu = [f"qemu-{FOREIGN}-static", file]
    assert file.stat().st_size <= 1_000_000
    assert run(*qemu, "-n", "2", ACTOR, "hello").ok().lines == greetings(["head"] * 2)
    run(*qemu, "-H", "n1,n2", ACTOR, "pmi", "8", "1").fails(
        125, f"it is {platform.machine()}, and this muster is built for {FOREIGN}", hint="--remote-path")
    run(*qemu, "-H", "n1,n2", "--remote-path", MUSTER, ACTOR, "pmi", "8", "1").ok()
