"""What someone without the key can do, tried on the test cluster's own daemons."""

import random
import resource
import select
import signal
import socket
import struct
import threading
from pathlib import Path

import pytest
from dissononce.cipher.chachapoly import ChaChaPolyCipher
from dissononce.dh.x25519.x25519 import X25519DH
from dissononce.hash.sha256 import SHA256Hash
from dissononce.processing.handshakepatterns.interactive.NN import NNHandshakePattern
from dissononce.processing.impl.cipherstate import CipherState
from dissononce.processing.impl.handshakestate import HandshakeState
from dissononce.processing.impl.symmetricstate import SymmetricState
from dissononce.processing.modifiers.psk import PSKPatternModifier

from cluster import Job, MUSTER, address, find, muster, private_bytes, processes, start, wait_for

HELLO = b"muster\x01\x04" + bytes(24)


def noise(initiator, key):
    state = HandshakeState(SymmetricState(CipherState(ChaChaPolyCipher()), SHA256Hash()), X25519DH())
    state.initialize(PSKPatternModifier(0).modify(NNHandshakePattern()), initiator, HELLO,
                     psks=(bytes.fromhex(key.read_text()),))
    return state


def record(data):
    return struct.pack(">H", len(data)) + bytes(data)


def read_record(stream):
    return stream.read(struct.unpack(">H", stream.read(2))[0])


def texts(*items):
    return b"".join(struct.pack(">I", len(item)) + item for item in items)


def call(host="n1"):
    return socket.create_connection((address(host), 7000), 30)


def test_independent_noise_calls_muster(stand, key):
    stand("n1", "--key", key)
    state, first = noise(True, key), bytearray()
    state.write_message(b"\0", first)
    with call() as s, s.makefile("rb") as stream:
        s.sendall(HELLO + record(first))
        assert stream.read(2) == b"\x01\x00"
        send, receive = state.read_message(read_record(stream), bytearray())
        s.sendall(record(send.encrypt_with_ad(b"", texts(b"9", b"other"))))
        assert b"(build other) cannot talk" in receive.decrypt_with_ad(b"", read_record(stream))


def test_muster_calls_independent_noise(key):
    with socket.create_server(("127.0.0.1", 7000)) as server:
        job = start("--connect", "7000", "--key", key, "-H", "127.0.0.1", "true")
        with server.accept()[0] as s, s.makefile("rb") as stream:
            state, second = noise(False, key), bytearray()
            assert stream.read(32) == HELLO
            state.read_message(read_record(stream), bytearray())
            receive, send = state.write_message(b"\0", second)
            s.sendall(b"\x01\x00" + record(second))
            assert b"0.2.0" in receive.decrypt_with_ad(b"", read_record(stream))
            s.sendall(record(send.encrypt_with_ad(b"", b"\x03\x7d" + texts(b"heard you", b""))))
            job.finish().fails(125, "heard you")


def through_proxy(key, marker, meddle):
    """Runs a job by way of a proxy that may change the launcher's records. Returns what those were."""
    sent = []

    def forward(server):
        with server.accept()[0] as near, call() as far:
            pending = b""
            while True:
                source = select.select([near, far], [], [])[0][0]
                try:
                    if not (data := source.recv(65536)):
                        return
                    if source is far:
                        near.sendall(data)
                        continue
                    pending += data
                    while len(pending) >= (size := 2 + int.from_bytes(pending[:2], "big") if sent else 83):
                        sent.append(pending[:size])
                        pending = pending[size:]
                        far.sendall(meddle(sent))
                except OSError:
                    return

    with socket.create_server(("127.0.0.1", 7001)) as server:
        proxy = threading.Thread(target=forward, args=[server])
        proxy.start()
        job = muster("--connect", "7001", "--key", key, "-H", "127.0.0.1", "--host-timeout", "1", "touch", marker)
        proxy.join()
    return job, sent


def flip(sent):
    return sent[-1][:-1] + bytes([sent[-1][-1] ^ (len(sent) == 3)])


def swap(sent):
    return b"" if len(sent) == 3 else sent[-1] + (sent[2] if len(sent) == 4 else b"")


@pytest.mark.parametrize("meddle", [flip, swap])
def test_altered_or_reordered_frames_run_nothing(meddle, stand, key, tmp_path):
    stand("n1", "--key", key)
    through_proxy(key, tmp_path / "ran", meddle)[0].fails(125, "lost 127.0.0.1")
    assert not (tmp_path / "ran").exists()


def test_replayed_session_runs_nothing(stand, key, tmp_path):
    stand("n1", "--key", key)
    job, sent = through_proxy(key, tmp_path / "ran", lambda sent: sent[-1])
    job.ok()
    (tmp_path / "ran").unlink()
    with call() as s, s.makefile("rb") as stream:
        s.sendall(sent[0])
        assert len(stream.read(53)) == 53
        s.sendall(sent[1])
        assert stream.read() == b""
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("door", ["key", "tls", "join"])
def test_rubbish_and_idle_connections_keep_nobody_out(door, stand, issue, key):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    line = ["--connect", "7000", "-H", "n1", *(issue("alice") if door == "tls" else ["--key", key]), "true"]
    if door == "join":
        line = ["--join", "n1:7000", "--nodes", "2", "--key", key, "true"]
        server = Job(MUSTER, *line, host="n1").expect("waiting for", stream="stderr")
    else:
        server = stand("n1", *([*issue("n1", "subjectAltName=DNS:n1"), "--allow", "alice"] if door == "tls" else line[4:6]))

    rng = random.Random(5)
    for prefix in [b"", HELLO, b"\x16\x03\x03"] * 50:
        with call() as s:
            s.sendall(prefix + rng.randbytes(rng.randrange(3000)))
    idle = [call() for _ in range(1000)]
    assert private_bytes([server.pid]) < 8_000_000
    muster(*line).ok()
    for s in idle:
        s.close()
    if door == "join":
        server.finish().ok()


def test_capture_and_process_table_hold_no_secret(root, key, tmp_path):
    secret = key.read_text().strip()
    capture = Job("tcpdump", "-Z", "root", "-U", "--immediate-mode", "-i", "eth0", "-w", tmp_path / "capture", "tcp or udp")
    capture.expect("listening on", stream="stderr")
    job = start("-v", "-H", "n1,n2", "-x", "A=the-variable", "sh", "-c", "echo the-output; env; echo ready $$; read x; true",
                "the-argument", env={"MUSTER_SECRET": secret}, stdin=-1)
    job.ready(2)
    argvs = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in [*find("musterd"), *find("rsh")] if pid in processes()]
    job.finish(b"the-input\n").ok()
    with socket.socket(type=socket.SOCK_DGRAM) as marker:  # tcpdump drops what it has not read when it is interrupted
        marker.sendto(b"last packet", (address("n1"), 9))
    wait_for(lambda: b"last packet" in (tmp_path / "capture").read_bytes(), "the capture to catch up")
    capture.signal(signal.SIGINT).finish()
    packets = (tmp_path / "capture").read_bytes()
    assert packets.count(b"muster\x01") == 2 and b"the-" not in packets and secret.encode() not in packets
    assert secret not in job.out + job.err + str(argvs) and "the-" not in str(argvs)
