"""Small requests that could be blown up into much memory."""

import re
import signal
import subprocess
from pathlib import Path

from cluster import ACTOR, find, start


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def test_long_prefix_over_many_lines():
    job = start("-H", "n1", "-prepend-pattern", "p" * 10000, "sh", "-c", f"yes '' | head -c 32768; exec {ACTOR} wait >&2")
    reader = subprocess.run(["sh", "-c", f"head -c {32768 * 10001} | tail -c 10002"], stdin=job.process.stdout, stdout=subprocess.PIPE)
    peak = peak_megabytes(job.pid)
    job.signal(signal.SIGTERM).finish()
    assert reader.stdout == b"\n" + b"p" * 10000 + b"\n" and peak < 20


def test_many_programs_share_the_variables_of_all():
    variables = [word for number in range(10) for word in ("-genv", f"BIG{number}", "x" * 100000)]
    programs = ([":", "-n", "1", ACTOR, "hello"] * 499)[1:] + [":", "-n", "1", "sh", "-c", f"echo ${{#BIG9}}; exec {ACTOR} wait"]
    job = start("-H", "n1:500", *variables, *programs).expect("/500 n1", 499).expect("100000\n").expect("ready")
    peaks = [peak_megabytes(pid) for pid in [job.pid, *find("musterd", "n1")]]
    job.signal(signal.SIGTERM).finish()
    assert max(peaks) < 30, peaks
