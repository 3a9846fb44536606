"""The stacks that muster reads by itself: are they right, and does reading them change nothing?"""

import json
import os
import platform
import re
import signal
import subprocess

import pytest

from cluster import ACTOR, CONDA, MUSTER, PYTHON, ROOT, STATE, Job, muster, processes, run, script, start, wait_for
from mishap import place, verdict_becomes

PROGRAMS = ROOT / "tests/programs"
OTHER_USER = ["setpriv", "--reuid=4715", "--regid=4715", "--clear-groups"]
OWN_FRAMES = ["handler", "grid::Solver::realigned", "grid::Solver::step::{lambda}::operator()", "grid::Solver::step", "main"]


def threads():
    [stack] = json.loads(muster("--status", "--stacks", "--json").ok().out)["stacks"]
    return stack["threads"]


def frames_once_in(function):
    return wait_for(lambda: function in (frames := threads()[0]["frames"])[0]["function"] and frames, function)


def musl_compiler():
    """One that has built muster, with libsodium."""
    return max(CONDA.parent.glob(f"{platform.machine()}-*/done")).parent / "bin/cc"


def build(tmp_path, *command):
    run(*command, "-o", tmp_path / "program", cwd=tmp_path).ok()
    return tmp_path / "program"


@pytest.mark.parametrize("flags", ["-O2 -g", "-O0 -gdwarf-4 -no-pie", "-O2 -g -fno-omit-frame-pointer -static"])
@pytest.mark.parametrize("top", ["pause", "handler"], ids=["asleep", "running"])
def test_native_frames_and_lines_are_those_that_gdb_shows(flags, top, tmp_path):
    job = start("-n", 1, build(tmp_path, "g++", *flags.split(), PROGRAMS / "nested.cpp"), *["spin"] * (top == "handler"))
    [pid] = job.ready(1)
    ours = [frame for frame in frames_once_in(top) if frame["source"]]
    theirs = re.findall(r"^#\d+ .* at \S*(nested.cpp:\d+)$", run("gdb", "-nx", "-batch", "-ex", "bt", "-p", pid).ok().out, re.M)
    job.signal(signal.SIGTERM).finish()
    assert [frame["function"] for frame in ours] == OWN_FRAMES
    assert [frame["source"] for frame in ours][top == "handler":] == theirs[top == "handler":]


def test_stripped_and_deleted_program_is_unwound_to_its_start(tmp_path):
    program = build(tmp_path, "g++", "-O2", PROGRAMS / "nested.cpp")
    run("strip", "-o", tmp_path / "stripped", program).ok()
    job = start("-n", 1, tmp_path / "stripped")
    job.ready(1)
    (tmp_path / "stripped").unlink()
    offsets = [frame["function"].split("+")[1] for frame in frames_once_in("pause") if frame["function"].startswith("stripped")]
    job.signal(signal.SIGTERM).finish()
    names = run("addr2line", "-f", "-e", program, *offsets).ok().out.split()[::2]
    assert len(names) == 6 and "handler" in names[0] and "realigned" in names[1] and names[4:] == ["main", "_start"]


def test_musl_program_shows_its_own_frames_though_musl_has_no_unwind_tables(tmp_path):
    (tmp_path / "a.c").write_text('#include <stdio.h>\n#include <unistd.h>\nvoid rest(void) { sleep(600); }\n'
                                  'int main(void) { printf("ready %d\\n", getpid()); fflush(0);\nrest(); }\n')
    job = start("-n", 1, build(tmp_path, musl_compiler(), "-g", "-static-pie", "-fPIE", "a.c"))
    job.ready(1)
    wait_for(lambda: "    rest at a.c:3\n    main at a.c:5\n" in muster("--status", "--stacks").out, "the frames")
    job.signal(signal.SIGTERM).finish()


def test_fortran_names_are_readable(tmp_path):
    (tmp_path / "a.f90").write_text("module grid\ncontains\nsubroutine exchange\ncall sleep(600)\nend subroutine\nend module\n"
                                    "use grid\ncall exchange\nend\n")
    job = start("-n", 1, build(tmp_path, "gfortran", "-g", "a.f90"))
    assert "    grid::exchange at a.f90:4\n    MAIN__ at a.f90:8\n" in verdict_becomes(r"rank 0 on \S+ is at a.f90:4")
    job.signal(signal.SIGTERM).finish()


PYTHONS = [PYTHON, *(pytest.param(CONDA / f"python{version}/bin/python3", marks=pytest.mark.slow, id=version)
                     for version in ["3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"])]
NESTED = PROGRAMS / "nested.py"


def python_frames(thread):
    return [(frame["function"], frame["source"]) for frame in thread["frames"] if frame["python"]]


def await_sleep():
    return wait_for(lambda: re.search("sleep|select", (found := threads())[0]["frames"][0]["function"]) and found, "the sleep")


@pytest.mark.parametrize("python", PYTHONS)
def test_python_frames_are_among_the_native_ones(python):
    job = start("-n", 1, python, NESTED)
    job.ready(1)
    main, busy = await_sleep()
    job.signal(signal.SIGTERM).finish()
    assert python_frames(main) == [(function, place(text, NESTED)) for function, text in
                                   [("<lambda>", "time.sleep"), ("größe", "sorted"), ("batches", "yield"), ("<module>", "list(")]]
    assert re.fullmatch("n+pn+pp?n*p?n+pn+", "".join("np"[frame["python"]] for frame in main["frames"]))
    assert python_frames(busy)[0] == ("spin", place("while True", NESTED))


@pytest.mark.slow
@pytest.mark.parametrize("python", [PYTHON, CONDA / "python3.13/bin/python3"])
def test_python_frames_are_those_that_py_spy_shows(python):
    deep = ("import json, logging, os, time\n"
            "class Slow:\n  def __str__(self): print('ready', os.getpid(), flush=True); time.sleep(600)\n"
            "json.dumps({'a': [[object()]]}, indent=1, default=lambda _: logging.error('%s', Slow()))")
    job = start("-n", 1, python, "-c", deep)
    [pid] = job.ready(1)
    ours = python_frames(await_sleep()[0])
    [theirs] = json.loads(run(CONDA / "py-spy/bin/py-spy", "dump", "--json", "--pid", pid).ok().out)
    job.signal(signal.SIGTERM).finish()
    assert len(ours) > 15 and ours == [(f["name"], f"{os.path.basename(f['filename'])}:{f['line']}") for f in theirs["frames"]]


def test_unknown_python_gives_native_frames_and_says_so(tmp_path):
    (tmp_path / "a.c").write_text("#include <unistd.h>\nchar _PyRuntime[4096]; const long Py_Version = 0x036300f0;\n"
                                  "int main(void) { return pause(); }\n")
    job = start("-n", 1, build(tmp_path, "gcc", "-rdynamic", "a.c").rename(tmp_path / "python3.99"))
    assert "    native frames only: muster reads the frames of Python 3.10 to" in verdict_becomes(r"rank 0 on \S+ is in pause")
    job.signal(signal.SIGTERM).finish()


def test_ordinary_user_sees_through_wrappers_and_is_told_why_a_rank_is_hidden(root, tmp_path):
    hides = "import ctypes, os, time; os.environ['RANK'] == '1' and ctypes.CDLL(None).prctl(4, 0); time.sleep(600)"
    job = Job(*OTHER_USER, MUSTER, "-n", 2, "sh", "-c", f'timeout 600 {PYTHON} -c "$0"; true', hides, cwd="/")
    expected = r"(?s)stack of 1 rank: 0\n.*<module> at <string>:1\n.*no stack: it .* not dumpable; its state is S\n"
    wait_for(lambda: re.search(expected, run(*OTHER_USER, MUSTER, "--status", "--stacks", cwd="/").out), "both ranks")
    job.signal(signal.SIGTERM).finish()


def test_rank_in_a_container_has_the_names_of_the_containers_libraries(tmp_path):
    (tmp_path / "a.c").write_text("#include <unistd.h>\n__attribute__((constructor)) static void rest(void) { pause(); }\n")
    library = build(tmp_path, "gcc", "-g", "-shared", "a.c")
    inside = f"mount -t tmpfs none /mnt; cp {library} /mnt/a.so; LD_PRELOAD=/mnt/a.so exec /bin/true"
    job = start("-n", 1, "unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "sh", "-ec", inside)
    assert "    rest at a.c:2\n" in verdict_becomes(r"rank 0 on \S+ is at a.c:2")
    job.signal(signal.SIGQUIT).finish()


def test_rank_under_the_users_debugger_is_left_to_it(tmp_path):
    job = start("-n", 1, build(tmp_path, "g++", "-O2", PROGRAMS / "nested.cpp"), "spin")
    [pid] = job.ready(1)
    tracer = Job("strace", "-o", "/dev/null", "-p", pid).expect("attached", stream="stderr")
    assert "no stack: a debugger is attached to it" in muster("--status", "--stacks").ok().out
    tracer.signal(signal.SIGTERM).finish()
    job.signal(signal.SIGTERM).finish()


def test_stacks_do_not_wake_a_rank_that_the_user_stopped():
    job = start("-n", 1, ACTOR, "wait")
    [pid] = job.ready(1)
    os.kill(pid, signal.SIGSTOP)
    verdict_becomes(r"rank 0 on \S+ is stopped")
    wait_for(lambda: processes()[pid][1] == "T", "the rank to be stopped still")
    job.signal(signal.SIGQUIT).finish()


WATCHED = r"""
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>
static volatile sig_atomic_t caught;
static void count(int number) { caught++; }
int main(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0), ready, sent = 0;

    signal(SIGRTMIN, count);
    epoll_ctl(epoll, EPOLL_CTL_ADD, 0, &event);
    printf("ready %d\n", getpid());
    fflush(stdout);
    while ((ready = epoll_wait(epoll, &event, 1, TIMEOUT)) == 0)
        for (int i = 0; i < 100; i++, sent++)
            raise(SIGRTMIN);
    return ready < 0 || caught != sent;
}
"""


@pytest.mark.parametrize("timeout", [0, -1], ids=["signals", "epoll_wait"])
def test_sampling_loses_no_signal_and_fails_no_system_call(timeout, tmp_path):
    """With a frame pointer, a sleeping thread has to be stopped too."""
    (tmp_path / "a.c").write_text(WATCHED)
    job = start("-n", 1, build(tmp_path, "gcc", f"-DTIMEOUT={timeout}", "a.c"), stdin=subprocess.PIPE)
    job.ready(1)
    wait_for(lambda: json.loads(muster("--status", "--json", "--profile", 1).ok().out)["ranks"][0]["samples"] > 5, "samples")
    job.finish(b"\n").ok()


def test_ranks_that_exit_while_they_are_sampled_keep_their_status():
    job = start("-n", 4, "--keep-going", "sh", "-c", "echo ready $$; until [ -e $0 ]; do :; done; exit 7", STATE / "go")
    job.ready(4)
    profile = start("--status", "--profile", 30)
    muster("--status", "--stacks").ok()
    script(STATE / "go", "")
    assert job.finish().status == 7
    profile.finish()
    (STATE / "go").unlink()


@pytest.mark.slow
def test_names_agree_with_cxxfilt_on_pytorch(tmp_path):
    """c++filt -p leaves out parameters. Template arguments are removed here."""
    (tmp_path / "a.c").write_text('#include <stdio.h>\n#include "stack/demangle.h"\nint main(void) { static char s[1 << 16]; '
                                  'while (scanf("%65535s", s) == 1) { struct buf b = {0}; demangle(span_of(s), &b); '
                                  'puts(buf_string(&b)); buf_fini(&b); } }\n')
    sources = [ROOT / f"src/{name}.c" for name in ("stack/demangle", "base/buf", "base/span", "base/alloc")]
    demangler = build(tmp_path, musl_compiler(), "-static", "-D_GNU_SOURCE", f"-I{ROOT}/src", "a.c", *sources, "-lsodium")
    listed = run("nm", "-D", "--defined-only", *CONDA.glob("pytorch/lib/libtorch_[cp]*.so")).ok().out
    symbols = "\n".join(re.findall(r" [TW] (_Z[NZ]\w+)$", listed, re.M)).encode()
    pairs = list(zip(run(demangler, data=symbols).out.splitlines(), run("c++filt", "-p", data=symbols).out.splitlines()))

    def plain(name):
        while (shorter := re.sub(r"<[^<>]*>|\[abi:\w+\]", "", name)) != name:
            name = shorter
        return name

    pairs = [(ours, plain(theirs)) for ours, theirs in pairs if "operator" not in theirs and "(" not in plain(theirs)]
    wrong = [pair for pair in pairs if pair[0] != pair[1]]
    assert len(pairs) > 20000 and len(wrong) < len(pairs) / 1000, (len(pairs), len(wrong), wrong[:10])
