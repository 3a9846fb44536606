"""Drives the shipped binary inside the cluster that tests/cluster/testbed makes."""

import contextlib
import os
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
MUSTER = str(BUILD / "muster")
ACTOR = str(BUILD / "programs/actor")
PYTHON = "/usr/bin/python3"
P256 = "ec -pkeyopt ec_paramgen_curve:P-256"  # the kind of key, for `openssl req -newkey`
STATE = Path("/run/testbed")
CONDA = Path(os.environ.get("MUSTER_CONDA", "/nonexistent"))
HOSTS = ["head", *(STATE / "hosts").read_text().split()]
PIDS = {host: int((STATE / "pid" / host).read_text()) for host in HOSTS}
PATIENCE = int(os.environ.get("TEST_PATIENCE", 60))
HESITATION = float(os.environ.get("TEST_HESITATION", 0))

# With this set, every job runs with -v, and the timeline is taken out again before the checks.
VERBOSE = "TEST_VERBOSE" in os.environ
TIMELINE = re.compile(r"^muster: +\d+\.\d{3} .*\n", re.M)
ENV = {"PATH": f"{STATE}/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME": f"{STATE}/home",
       "MUSTER_AGENT": "rsh", **({"MUSTER_V": "1"} if VERBOSE else {})}

started = []

# A shell's background job ignores these. Commands would inherit that, and lose one that came as they start.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
# So does nohup with SIGHUP. A handler keeps this process alive, and exec resets it to the default.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# Hydra passes the end of its stdin to a proxy that may have exited, and then dies of SIGPIPE. So its stdin has no end.
ENDLESS_INPUT, _ = os.pipe()


def hesitate(event, arguments):
    """While a command runs, pauses before each step that could race with it, as a test may on a busy machine.
    The signals of signal_each stand for one event, and stay together."""
    target = str(arguments[0]) if event in ("open", "os.listdir") else ""
    is_step = (event == "subprocess.Popen" or target == "/proc" or target.startswith(f"{STATE}/tmp/")
               or event == "os.kill" and sys._getframe(1).f_code is not signal_each.__code__)
    if is_step and any(process.returncode is None for process in started):
        time.sleep(HESITATION)


if HESITATION:
    sys.addaudithook(hesitate)


def no_input(argv):
    return ENDLESS_INPUT if str(argv[0]).endswith("mpiexec.hydra") else subprocess.DEVNULL


def mpi(library):
    return str(BUILD / "mpi" / library)


def wait_for(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Job:
    """A running command. ENV is laid over the usual one, where None removes a name."""

    def __init__(self, *argv, env=None, host=None, **popen):
        self.argv = [word if isinstance(word, bytes) else str(word) for word in argv]
        self.keeps_timeline = "-v" in self.argv or not VERBOSE
        if host:
            self.argv = [*enter(host), *self.argv]
        merged = {name: str(value) for name, value in {**ENV, **(env or {})}.items() if value is not None}
        pipes = {"stdin": no_input(argv), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(self.argv, env=merged, bufsize=0, **{**pipes, **popen})
        self.pid = self.process.pid
        self.began = time.monotonic()
        self.seen = {"stdout": b"", "stderr": b""}
        started.append(self.process)

    def expect(self, text, count=1, stream="stdout"):
        pipe = getattr(self.process, stream)
        while self.seen[stream].count(text.encode()) < count:
            assert select.select([pipe], [], [], PATIENCE)[0], f"no {text!r} in {self.seen}"
            chunk = os.read(pipe.fileno(), 65536)
            assert chunk, f"no {text!r} in {self.finish().out + self.err}"
            self.seen[stream] += chunk
        return self

    def ready(self, count):
        """The pids of that many ranks, once each has said that it is ready."""
        self.expect("ready", count).expect("\n", count)
        return [int(pid) for pid in re.findall(rb"ready (\d+)", self.seen["stdout"])]

    def signal(self, number):
        self.process.send_signal(number)
        return self

    def finish(self, data=None, patience=PATIENCE):
        out, err = self.process.communicate(data, timeout=patience)
        self.seconds = time.monotonic() - self.began
        self.status = self.process.returncode
        self.raw = self.seen["stdout"] + (out or b"")
        self.out = self.raw.decode(errors="replace")
        self.err = (self.seen["stderr"] + (err or b"")).decode(errors="replace")
        if not self.keeps_timeline:
            self.err = TIMELINE.sub("", self.err)
        self.lines = sorted(self.out.splitlines())
        # Whether node 0 says that it waits for others depends only on how quickly a test has started them.
        self.said = re.findall(r"^muster: (?!hint: |waiting for .* to join)(.*)", self.err, re.M)
        return self

    def ok(self):
        assert self.status == 0, self.err
        return self

    def fails(self, status, pattern, hint=None):
        """It must have said one thing, which matches."""
        said = [line for line in self.said if not re.match(r" *\d+\.\d{3} ", line)]
        assert self.status == status and len(said) == 1 and re.search(pattern, said[0]), (self.status, self.err)
        assert hint is None or re.search(f"^muster: hint: .*{hint}", self.err, re.M), self.err
        return self

    def fields(self, first):
        """The lines of KEY=VALUE words that start with that key, in its order."""
        rows = [dict(word.split("=", 1) for word in line.split()) for line in self.lines
                if line.startswith(first + "=")]
        return sorted(rows, key=lambda row: int(row[first]))


def kill_unfinished():
    """Kills the commands that a test has left running, and returns them."""
    unfinished = [process for process in started if process.poll() is None]
    for process in unfinished:
        process.kill()
        process.wait()
    started.clear()
    return unfinished


def start(*args, **how):
    return Job(MUSTER, *args, **how)


def run(*argv, data=None, patience=PATIENCE, **how):
    if data is not None:
        how["stdin"] = subprocess.PIPE
    return Job(*argv, **how).finish(data, patience)


def muster(*args, **how):
    return run(MUSTER, *args, **how)


def enter(host):
    return ["nsenter", f"--target={PIDS[host]}", "--net", "--mount", "--uts", "--ipc", f"--wdns={os.getcwd()}"]


def on(host, command):
    return run("sh", "-ec", command, host=host).ok().out


def address(host):
    return "10.77.0.1" if host == "head" else f"10.77.1.{host[1:]}"


def file_on(host, path):
    return Path(f"/proc/{PIDS[host]}/root{path}")


def processes():
    """The name and state of each live process of the cluster, by pid."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            name, rest = Path(f"/proc/{pid}/stat").read_text().split(" (", 1)[1].rsplit(") ", 1)
        except OSError:
            continue
        if rest[0] != "Z":
            found[int(pid)] = (name, rest[0])
    return found


def parent_of(pid):
    """None if the process has gone."""
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[1])


def find(name, host=None):
    def is_there(pid):
        try:
            return os.readlink(f"/proc/{pid}/ns/uts") == os.readlink(f"/proc/{PIDS[host]}/ns/uts")
        except OSError:
            return False
    found = [pid for pid, (called, _) in processes().items() if called == name and (not host or is_there(pid))]
    # A rank has its daemon's name until it has called exec.
    return [pid for pid in found if name != "musterd" or parent_of(pid) not in (None, *found)]


def signal_each(pids, *numbers):
    """Sends each signal in turn to all of PIDS. One of them may react to what became of an earlier one, and be gone
    before its own turn."""
    for number in numbers:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def private_bytes(pids):
    """What these processes hold that is not a file's: shared pages count once."""
    return sum(1024 * int(kb) for pid in pids for kb in
               re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text()))


# What PyTorch leaves under any launcher, even after a clean exit: its cache of compiled code, and the
# OpenMP marker and socket folder of each worker process, which exits without running its handlers.
PYTORCHS_OWN = ("torchinductor_", "__KMP_REGISTERED_LIB_", "pymp-")


def belongings():
    """Every process, and every temporary file of every host."""
    files = {f"{host}:{place}/{name}" for host in HOSTS for place in ("/tmp", "/var/tmp", "/dev/shm")
             for name in os.listdir(file_on(host, place)) if not name.startswith(PYTORCHS_OWN)}
    homely = {name for name in os.listdir(STATE / "home") if name.startswith("muster")}
    return files | homely | {f"{pid} {name}" for pid, (name, _) in processes().items()}


def leftovers(before, patience=15):
    deadline = time.monotonic() + patience
    while (left := belongings() - before) and time.monotonic() < deadline:
        time.sleep(0.01)
    return left


def script(path, text, interpreter="/bin/sh"):
    path.write_text(f"#!{interpreter}\n{text}\n")
    path.chmod(0o755)
    return str(path)


def after_all_have_started(folder):
    """Shell commands with which a rank waits until every rank has come as far. FOLDER must be empty."""
    return f"touch {folder}/$MUSTER_RANK; until [ $(ls {folder} | wc -l) = $MUSTER_SIZE ]; do sleep 0.01; done"


def greetings(hosts):
    """What `actor hello` prints, sorted, with one rank for each entry."""
    return sorted(f"{rank}/{len(hosts)} {host}" for rank, host in enumerate(hosts))


def kill_host(host):
    """As a crash: the daemon dies with its ranks, and says nothing."""
    os.kill(find("musterd", host)[0], signal.SIGKILL)


def another_build(tmp_path):
    ours = muster("--version").out.split("build ")[1][:12].encode()
    (tmp_path / "other").write_bytes(open(MUSTER, "rb").read().replace(ours, b"0" * 12))
    (tmp_path / "other").chmod(0o755)
    return tmp_path / "other"
