import os
import signal
import struct

import pytest

from cluster import ACTOR, P256, find, greetings, mpi, muster, run, start


def expire(options, tmp_path):
    x509 = "openssl x509 -copy_extensions copy"
    run("sh", "-ec", f"{x509} -x509toreq -in {options[1]} -key {options[3]} -out request;"
        f"{x509} -req -in request -days -1 -CA ca.pem -CAkey ca.key -out {options[1]}", cwd=tmp_path).ok()
    return options


def test_mpi_with_a_shared_key(stand, key, tmp_path):
    for host in ("n1", "n2"):
        stand(host, "--key", key)
    job = muster("--connect", "7000", "--key", key, "-H", "n1:2,n2", mpi("openmpi4"))
    assert [row["host"] for row in job.ok().fields("rank")] == ["n1", "n1", "n2"]
    muster("--keygen", tmp_path / "other").ok()
    muster("--connect", "7000", "--key", tmp_path / "other", "-H", "n1", "true").fails(125, "on n1: .*different key")
    muster("--connect", "7000", "--key", key, "-H", "n3", "true").fails(125, "on n3: .*refused", hint="musterd --listen")


def test_jobs_run_side_by_side_and_a_crash_touches_no_other(stand, key):
    listener = stand("n1", "--key", key)
    line = ["--connect", "7000", "--key", key, "-H", "n1", "sh", "-c", "echo ready $PPID; read x; echo $x"]
    doomed, lucky = start(*line, stdin=-1), start(*line, stdin=-1)
    lucky.ready(1)
    os.kill(*doomed.ready(1), signal.SIGKILL)
    doomed.process.wait(60)
    doomed.finish().fails(125, "lost n1")
    assert lucky.finish(b"fine\n").ok().out.endswith("fine\n") and listener.pid in find("musterd")


def test_restart_through_standing_daemons(stand, key):
    stand("n1", "--key", key)
    job = muster("--connect", "7000", "--key", key, "-H", "n1", "--restarts", "1", "sh", "-c",
                 "[ $MUSTER_RESTART = 1 ] || { kill -KILL $PPID; sleep 300; }")
    assert job.ok().said[0].startswith("lost n1")


@pytest.mark.parametrize("kind", [P256, "rsa:2048"])
def test_mutual_tls(kind, stand, issue):
    for host in ("n1", "n2"):
        stand(host, *issue(host, f"subjectAltName=DNS:{host}", kind=kind), "--allow", "bob,alice", "--allow", "eve")
    alice = ["--connect", "7000", *issue("alice", kind=kind), "-H", "n1,n2"]
    assert muster(*alice, ACTOR, "hello").ok().lines == greetings(["n1", "n2"])
    data = os.urandom(3_000_000)
    assert muster(*alice, "cat", data=data).ok().raw == data


def test_handshake_with_openssl_s_client(stand, issue):
    stand("n1", *issue("n1", "subjectAltName=DNS:n1"), "--allow", "alice")
    _, cert, _, private, _, ca = issue("alice")
    greeting = struct.pack(">HI1sI5s", 14, 1, b"9", 5, b"other")
    job = run("openssl", "s_client", "-connect", "n1:7000", "-cert", cert, "-key", private, "-CAfile", ca, "-ign_eof",
              "-verify_return_error", "-verify_hostname", "n1", data=greeting)
    assert "Verification: OK" in job.out and "Cipher is ECDHE-ECDSA" in job.out
    assert "muster 9 (build other) cannot talk to muster" in job.out


def test_bad_users_are_refused_with_the_cause(stand, issue, tmp_path):
    def refused(options, pattern, hint=None):
        muster("--connect", "7000", *options, "-H", "n1", "touch", tmp_path / "ran").fails(125, pattern, hint)

    host = issue("n1", "subjectAltName=DNS:n1")
    stand("n1", *host, "--allow", "alice,n1")
    refused(issue("bob"), "on n1: the user 'bob' is not allowed")
    refused(host, "the certificate is a host's")
    refused(expire(issue("alice"), tmp_path), "our certificate has expired")
    refused(issue("alice", by="rogue"), "our certificate comes from another authority")
    refused(issue("alice", "extendedKeyUsage=critical,clientAuth"), "cannot read", hint="no critical extendedKeyUsage")
    refused(issue("alice", kind="ed25519"), "cannot use the key", hint="P-256 or RSA")
    alice = issue("alice")
    refused([*alice[:3], host[3], *alice[4:]], "does not go with its --cert-key")
    run("openssl", "pkey", "-in", alice[3], "-out", tmp_path / "locked", "-aes128", "-passout", "pass:abcd").ok()
    refused([*alice[:3], tmp_path / "locked", *alice[4:]], "no unencrypted PEM private key")
    assert not (tmp_path / "ran").exists()


def test_bad_hosts_are_refused_with_the_cause(stand, issue, tmp_path):
    alice = ["--connect", "7000", *issue("alice")]
    stand("n1", *issue("n1", "subjectAltName=DNS:n9,IP:10.77.1.1"), "--allow", "alice")
    stand("n2", *expire(issue("n2", "subjectAltName=DNS:n2"), tmp_path), "--allow", "alice")
    stand("n3", *issue("n3", "subjectAltName=DNS:n3", by="rogue"), "--allow", "alice")
    muster(*alice, "-H", "n1", "true").fails(125, "its certificate is not for the host name n1")
    muster(*alice, "-H", "10.77.1.1", "true").fails(125, "not for the host name", hint="IP address entries are not read")
    muster(*alice, "-H", "n2", "true").fails(125, "its certificate has expired")
    muster(*alice, "-H", "n3", "true").fails(125, "its certificate comes from another authority")
