import signal

import pytest

from cluster import PYTHON, find, muster, private_bytes, run, start

PRELUDE = r"""
import os, socket, struct, sys, time
port = int(os.environ['PMIX_SERVER_URI21'].rsplit(':', 1)[1])
def pmi(data):
    with socket.socket(fileno=os.dup(3)) as s:
        s.sendall(data)
def hello(version=b'4.2.2', encoding=b'v21'):
    global s
    s = socket.create_connection(('127.0.0.1', port))
    body = (b'native\0' + bytes(5) + os.environ['PMIX_NAMESPACE'].encode() + b'\0'
            + struct.pack('>I', int(os.environ['PMIX_RANK'])) + version + b'\0' + encoding + b'\0\1hash\0')
    s.sendall(b'\xff' * 8 + struct.pack('=II', len(body), 0) + body)
    return s.recv(8)
def pmix(body, length=None):
    s.sendall(struct.pack('>IIII', 0, 101, length or len(body), 0) + body)
one, size = b'\0\0\0\1', lambda n: b'\0\x0f' + struct.pack('>Q', n)
"""
NESTED = (r"hello(); pmix(one + b'\3' + one + size(0) + one + size(1) + one + b'\0\0\0\2k\0' + bytes(4)"
          r" + b'\0\x27' + (b'\0\x27' + size(1)) * 100000)")


def rank_one_does(code, *options, then="time.sleep(300)"):
    program = f"{PRELUDE}\nif os.environ['MUSTER_RANK'] == '1':\n try: {code}\n except OSError: pass\n{then}"
    return ["-H", "n1,n2", *options, PYTHON, "-c", program]


@pytest.mark.parametrize("code, pattern", [
    (r"pmi(b'\1rubbish\n')", r"PMI-1 request: unknown command '\\x01rubbish'"),
    (r"pmi(b'cmd=teleport\n')", "PMI-1 request: unknown command 'teleport'"),
    (r"pmi(b'cmd=init pmi_version=3\n')", "wants PMI version '3'"),
    (r"pmi(b'x' * 10**8)", "limit of 65536 bytes"),
    (r"pmi(b'cmd=get_ma'); sys.exit()", "stopped after 10 bytes"),
    (r"pmi(b'cmd=get_ma')", "stopped after 10 bytes"),
    (r"pmi(b'cmd=init pmi_version=2\n999999')", "PMI-2 request: '999999' is not a length"),
    (r"pmi(b'cmd=init pmi_version=2\n9     cmd=warp;')", "PMI-2 request: unknown command 'warp'"),
    (r"[(pmi(b'cmd=put key=%d value=%s\n' % (i, b'v' * 60000)), os.read(3, 99)) for i in range(999)]", "limit of 16 MiB"),
    ("hello(b'8.0.0')", "libpmix is version '8.0.0'"),
    ("hello(encoding=b'v61')", "encoding 'v61'"),
    ("hello(); pmix(b'x', 2**32 - 1)", "PMIx request: a message of 4294967295 bytes is over the limit"),
    ("hello(); pmix(b'rubbish')", "does not start with a command"),
    ("hello(); pmix(b'half', 8); s.close()", "stopped after 20 bytes"),
    (NESTED, "nests values deeper than the limit"),
])
def test_bad_request_names_the_rank(code, pattern):
    muster(*rank_one_does(code, "--host-timeout", "2")).fails(125, f"^rank 1 on n2 sent a bad .*{pattern}")


def test_unknown_pmix_command_is_refused_by_number():
    job = start(*rank_one_does(r"hello(); pmix(one + b'\x63'); print(struct.unpack('>i', s.recv(99)[-4:]), flush=True)"))
    job.expect("(-47,)").expect("rank 1 on n2 asked for PMIx command 99", stream="stderr")
    assert job.signal(signal.SIGTERM).finish().status == 143


def test_client_that_never_reads_does_not_grow_the_daemon():
    flood = (r"s = socket.socket(fileno=3); s.settimeout(1)" "\n except OSError: pass\n try:"
             r" [s.sendall(b'cmd=get_maxes\n' * 9999) for _ in range(9999)]")
    job = start(*rank_one_does(flood, then="print('ready', os.getpid(), flush=True); time.sleep(300)"))
    job.ready(2)
    assert private_bytes(find("musterd", "n2")) < 2_000_000
    job.signal(signal.SIGTERM).finish()


def test_another_user_on_the_pmix_port_is_refused_and_the_job_goes_on(root):
    job = start("-n", "1", "sh", "-c", "env | grep ^PMIX_; echo ready $$; read line", stdin=-1)
    job.ready(1)
    stolen = dict(line.split("=", 1) for line in job.seen["stdout"].decode().splitlines() if "=" in line)
    intruder = PRELUDE + "try: print(hello())\nexcept OSError: print(b'')"
    assert run("setpriv", "--reuid=4713", PYTHON, "-c", intruder, env=stolen).ok().out == "b''\n"
    assert job.finish(b"\n").ok().said == ["refused a caller on the PMIx port of head: it is another user's"]


def test_caller_that_is_gone_before_it_is_accepted_is_not_called_a_stranger():
    code = ("import os, signal, socket; daemon = os.getppid(); os.kill(daemon, signal.SIGSTOP)\n"
            "address = '127.0.0.1', int(os.environ['PMIX_SERVER_URI21'].rpartition(':')[2])\n"
            "socket.create_connection(address).close(); os.kill(daemon, signal.SIGCONT)\n"
            "last = socket.create_connection(address); last.shutdown(socket.SHUT_WR); last.recv(1)")
    assert start("-n", "1", PYTHON, "-c", code).finish().ok().said == []
