import platform
import signal
import tarfile

import pytest

from cluster import ACTOR, BUILD, CONDA, MUSTER, ROOT, Job, greetings, mpi, muster, run

pytestmark = pytest.mark.slow
MAKE = ["make", "-s", "-j4", f"CACHE={CONDA.parent}"]
FOREIGN = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def runs_mpi(launcher, **how):
    job = run(launcher, "-H", "head,n1", mpi("openmpi4"), cwd="/", **how)
    return [row["host"] for row in job.ok().fields("rank")] == ["head", "n1"]


def assert_has_notices(text):
    """TEXT must hold each library's licence, word for word as in its source archive."""
    for library, name in (("musl", "COPYRIGHT"), ("libsodium", "LICENSE"), ("bearssl", "LICENSE.txt")):
        with tarfile.open(run(ROOT / "vendor/fetch", library, CONDA.parent / "sources").ok().out.strip()) as archive:
            licence = next(member for member in archive if member.name.split("/")[1:] == [name])
            assert archive.extractfile(licence).read().decode().strip() in text
    assert "Ville Laurikari <vl@iki.fi>" in text and "Redistributions in binary form" in text


def test_the_libraries_are_built_without_the_callers_settings(tmp_path):
    (tmp_path / "gcc").write_text(f"#!/bin/sh\nenv >{tmp_path}/seen\nexit 1\n")
    (tmp_path / "gcc").chmod(0o755)
    run("env", f"PATH={tmp_path}:/usr/bin:/bin", "DESTDIR=/elsewhere", "CPPFLAGS=-Delsewhere",
        ROOT / "vendor/build", platform.machine(), tmp_path / "prefix", CONDA.parent / "sources")
    assert "elsewhere" not in (tmp_path / "seen").read_text()


def test_a_clone_builds_the_same_bytes_and_installs(tmp_path):
    clone = tmp_path / "clone"
    run("git", "-c", "safe.directory=*", "clone", "-q", f"file://{ROOT}", clone).ok()
    run("cp", "-r", *(ROOT / part for part in ("src", "vendor", "ci", "docs", "Makefile")), clone).ok()  # with what is not yet committed
    elsewhere = {"CCACHE_DISABLE": "1", "TZ": "Pacific/Auckland", "LC_ALL": "C.UTF-8", "SOURCE_DATE_EPOCH": "86400"}
    run("sh", "-c", 'umask 077 && "$@"', "sh", *MAKE, "-C", clone, "install", "deb", f"DESTDIR={tmp_path}", "PREFIX=/opt",
        env=elsewhere, patience=170).ok()
    assert (tmp_path / "opt/bin/muster").read_bytes() == (BUILD / "muster").read_bytes()
    assert (clone / "build/muster.debug").read_bytes() == (BUILD / "muster.debug").read_bytes()
    run(*MAKE, "-C", ROOT, "deb", f"DEB={tmp_path}/package", env={"SOURCE_DATE_EPOCH": "86400"}, patience=170).ok()
    [package] = (clone / "build").glob("muster_*.deb")
    assert package.read_bytes() == (tmp_path / package.name).read_bytes()
    assert sorted(path.name for path in (tmp_path / "opt/bin").iterdir()) == ["muster", "muster-rank", "musterd"]
    assert runs_mpi(tmp_path / "opt/lib/muster/bin/mpirun")

    unit = (ROOT / "docs/examples/musterd.service").read_text().replace("/usr/local", f"{tmp_path}/opt")
    (tmp_path / "musterd.service").write_text(unit)
    assert run("systemd-analyze", "verify", tmp_path / "musterd.service").ok().err == ""
    muster("--keygen", tmp_path / "key").ok()
    command = unit.split("ExecStart=")[1].splitlines()[0].replace("%d", str(tmp_path))
    daemon = Job(*command.split(), host="n1").expect("listening", stream="stderr")
    assert muster("--connect", "7000", "--key", tmp_path / "key", "-H", "n1", "hostname").ok().out == "n1\n"
    daemon.signal(signal.SIGTERM).finish().ok()


def test_debian_package(tmp_path):
    run(*MAKE, "-C", ROOT, "deb", f"DEB={tmp_path}/package", patience=170).ok()
    (tmp_path / "var/lib/dpkg").mkdir(parents=True)
    run("dpkg", f"--root={tmp_path}", "--install", *tmp_path.glob("muster_*.deb")).ok()
    assert runs_mpi(tmp_path / "usr/lib/muster/bin/mpiexec")
    assert_has_notices((tmp_path / "usr/share/doc/muster/copyright").read_text())
    assert (tmp_path / "usr/share/zsh/vendor-completions/_muster").exists()  # the folder that Debian's zsh searches


def test_dist_has_checksums_and_its_other_file_runs_a_job():
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=BUILD / "dist").ok().out.count(": OK") == 6
    [file] = (BUILD / "dist").glob(f"muster-*-{FOREIGN}")
    qemu = [f"qemu-{FOREIGN}-static", file]
    assert file.stat().st_size < 1 << 20
    assert_has_notices(file.with_name(f"{file.name}.copyright").read_text())
    assert run(*qemu, "-n", "2", ACTOR, "hello").ok().lines == greetings(["head"] * 2)
    run(*qemu, "-H", "n1,n2", ACTOR, "pmi", "8", "1").fails(
        125, f"it is {platform.machine()}, and this muster is built for {FOREIGN}", hint="--remote-path")
    run(*qemu, "-H", "n1,n2", "--remote-path", MUSTER, ACTOR, "pmi", "8", "1").ok()


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_dist_files_are_hardened(machine):
    [file] = (BUILD / "dist").glob(f"muster-*-{machine}")
    headers = run("readelf", "--wide", "--program-headers", "--dynamic", file).ok().out
    segments = [line.split() for line in headers.splitlines() if line.startswith(("  LOAD", "  GNU_STACK"))]
    assert "Position-Independent Executable" in headers and "GNU_RELRO" in headers and "INTERP" not in headers
    assert not any("RWE" in segment for segment in segments)
    assert {segment[-1] for segment in segments if segment[0] == "LOAD"} == {"0x10000" if machine == "aarch64" else "0x1000"}
    assert "__stack_chk_fail" in run("readelf", "--wide", "--symbols", f"{file}.debug").ok().out
