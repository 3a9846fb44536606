"""--report."""

import json
import os
import signal

import pytest

from cluster import TIMELINE, muster, run, start


@pytest.mark.parametrize("args, status, kind", [
    (["true"], 0, None), (["sh", "-c", "exit $((RANK * 3))"], 3, "exit"), (["/no/such"], 127, "start"),
    (["--timeout", "0.2", "sleep", "9"], 124, "timeout"), (["-H", "nowhere", "true"], 125, "host-unreached"),
    (["--bogus"], 125, "start")])
def test_report_is_written_on_every_ending(args, status, kind, tmp_path):
    job = muster("--report", tmp_path / "r", "-H", "n1,n2", *args)
    report = json.loads((tmp_path / "r").read_text())
    assert (job.status, report["status"], report["cause"] and report["cause"]["kind"]) == (status, status, kind)
    assert report["version"] == 1 and os.listdir(tmp_path) == ["r"]


def test_report_has_each_rank_and_any_bytes_but_no_secret(key, tmp_path):
    hog = "import os; x = b'x' * (80_000_000 * int(os.environ['RANK']))"
    muster("--report", tmp_path / "r", "-H", "n1,n2", "-x", "TOKEN=hunter2", "/usr/bin/python3", "-c", hog,
           b'\xff"\n\x1b\xed\xa0\x80', env={"MUSTER_SECRET": key.read_text()}).ok()
    text = (tmp_path / "r").read_text()
    [attempt] = json.loads(text)["attempts"]
    assert json.loads(text)["programs"][0][-1] == '\ufffd"\n\x1b\ufffd\ufffd\ufffd'
    assert "hunter2" not in text and key.read_text().strip() not in text
    assert [(rank["host"], rank["status"], rank["peak_memory_bytes"] > 50_000_000, rank["cpu_seconds"] > 0)
            for rank in attempt["ranks"]] == [("n1", 0, False, True), ("n2", 0, True, True)]
    assert set(attempt["phase_seconds"]) == {"join", "launch", "ship", "run", "end"}
    muster("--report", "/no/such/r", "true").fails(125, "cannot write the report")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_report_goes_through_a_standard_stream_behind_the_output(stream, tmp_path):
    with open(tmp_path / "log", "w") as log:
        muster("--report", f"/dev/{stream}", "-n", "1", "sh", "-c", f"echo words >/dev/{stream}", **{stream: log}).ok()
    words, report = TIMELINE.sub("", (tmp_path / "log").read_text()).split("\n", 1)
    assert words == "words" and json.loads(report[report.index("{"):])["status"] == 0 and os.path.islink(f"/dev/{stream}")


@pytest.mark.parametrize("exists", [False, True])
def test_report_goes_through_a_symbolic_link(exists, tmp_path):
    (tmp_path / "link").symlink_to("target")
    if exists:
        (tmp_path / "target").write_text("longer than any report " * 1000)
    muster("--report", tmp_path / "link", "-n", "1", "true").ok()
    assert (tmp_path / "link").is_symlink() and json.loads((tmp_path / "target").read_text())["status"] == 0


def test_report_goes_through_a_fifo_and_a_signal_ends_the_wait_for_its_reader(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    job = start("--report", tmp_path / "fifo", "-n", "1", "true")
    assert json.loads(run("cat", tmp_path / "fifo").out)["status"] == job.finish().status == 0
    job = start("--report", tmp_path / "fifo", "-n", "1", "sh", "-c", "exit 3").expect("status 3", stream="stderr")
    assert job.signal(signal.SIGTERM).finish().status == 3 and "gave up writing the report" in job.err
    assert (tmp_path / "fifo").is_fifo()
