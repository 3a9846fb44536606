"""--fold, --show-ranks, --tee, --summary, and a directory for --report."""

import json
import random
import re

import pytest

from cluster import ACTOR, muster, private_bytes, script, start, wait_for
from joiners import join

PYTHON = "/usr/bin/python3"


def together(tmp_path, texts):
    """A job whose rank N prints TEXTS[N]. Rank 0 writes to all the ranks' pipes, so the texts come together on a busy machine too."""
    for number, text in enumerate(texts):
        (tmp_path / f"text{number}").write_text(text)
    rank = script(tmp_path / "rank", f"""cd {tmp_path}; echo $$ >new$RANK; mv new$RANK pid$RANK
[ $RANK != 0 ] && until [ -e done ]; do sleep 0.05; done && exit
for n in $(seq 0 {len(texts) - 1}); do until [ -e pid$n ]; do sleep 0.02; done; done
{PYTHON} -c 'for n in range({len(texts)}): open("/proc/%d/fd/1" % int(open(f"pid{{n}}").read()), "w").write(open(f"text{{n}}").read())'
touch done""")
    return "-n", len(texts), rank


def unfold(text):
    """Each rank's lines."""
    ranks = {}
    for tag, line in re.findall(r"^\[([\d,-]+)\] (.*)$", text, re.M):
        for run in tag.split(","):
            ends = [int(number) for number in run.split("-")]
            for rank in range(ends[0], ends[-1] + 1):
                ranks.setdefault(rank, []).append(line)
    return ranks


def test_equal_tracebacks_are_shown_once_and_the_odd_one_stands_out(tmp_path):
    usual = "Traceback:\n  main\n  ^^^\n  all_reduce\n  ^^^\nRuntimeError: peer closed\nbye\n"
    odd = "Traceback:\n  main\n  ^^^\n  load\nKeyError: 7\nbye\n"
    texts = [re.sub(r"(?m)^(?=.)", f"[rank{n}]: ", odd if n == 3 else usual) for n in range(6)]  # as PyTorch tags them
    job = muster("--fold", "--tee", "--output-dir", tmp_path / "logs", *together(tmp_path, texts)).ok()
    assert job.out.splitlines() == [
        "[0-5] Traceback:", "[0-5]   main", "[0-5]   ^^^", "[3]   load", "[3] KeyError: 7",
        "[0-2,4-5]   all_reduce", "[0-2,4-5]   ^^^", "[0-2,4-5] RuntimeError: peer closed", "[0-5] bye"]
    assert [(tmp_path / f"logs/{n}.stdout").read_text() for n in range(6)] == texts


@pytest.mark.parametrize("seed, words, length", [(1, 3, 40), (2, 30, 300), (3, 1000, 20000)])
def test_folding_keeps_each_ranks_lines_and_their_order(seed, words, length, tmp_path):
    choose = random.Random(seed)
    lines = {rank: [str(choose.randrange(words)) for _ in range(length + rank)] for rank in range(5)}
    for rank in lines:
        (tmp_path / str(rank)).write_text("\n".join(lines[rank]) + "\n")
    job = muster("--fold", "-H", "n1:3,n2:2", "sh", "-c", f"cat {tmp_path}/$RANK; cat {tmp_path}/$((4 - RANK)) >&2").ok()
    assert unfold(job.out) == lines and unfold(job.err) == {4 - rank: lines[rank] for rank in lines}


def test_unfinished_lines_are_not_spliced():
    assert unfold(muster("--fold", "-n", "4", "sh", "-c", "printf $((RANK / 2))").ok().out) == {n: [str(n // 2)] for n in range(4)}


@pytest.mark.parametrize("then", ["exec sleep 300", "while sleep 0.05; do echo more; done"])
def test_held_lines_appear_while_the_job_runs(then):
    start("--fold", "-n", "2", "sh", "-c", f"echo early; {then}").expect("] early\n").signal(15).finish()


def test_folding_a_flood_for_a_paused_reader_takes_bounded_memory():
    job = start("--fold", "-n", "2", "yes")
    wait_for(lambda: "is not reading" in muster("--status", job.pid).out or "reader" in muster("--status", job.pid).out, "the pause")
    assert private_bytes([job.pid]) < 32 << 20
    job.process.stdout.close()
    assert job.process.wait() == 141


def test_each_host_folds_its_own_output_with_local_output(key):
    jobs = [join(host, key, "--ppn", "2", "--local-output", "--fold", "printf", "end", nodes=2) for host in ("n1", "n2")]
    assert [unfold(job.finish().ok().out) for job in jobs] == [{0: ["end"], 1: ["end"]}, {2: ["end"], 3: ["end"]}]


def test_show_ranks_hides_the_others_but_not_their_files_or_their_failure(tmp_path):
    job = muster("--show-ranks", "0,2-3", "--tee", "--output-dir", tmp_path, "-H", "n1:3,n2:2", "sh", "-c", "echo $RANK; echo e$RANK >&2")
    assert job.ok().lines == ["0", "2", "3"] and sorted(job.err.split()) == ["e0", "e2", "e3"]
    assert (tmp_path / "4.stderr").read_text() == "e4\n"

    job = muster("--show-ranks", "0", "-H", "n1,n2", "sh", "-c", f"[ $RANK = 0 ] && exec {ACTOR} wait; {PYTHON} -c '{{}}[7]'")
    assert "KeyError: 7" in job.fails(1, "rank 1 on n2").err
    muster("--show-ranks", "1-", "true").fails(125, "'1-' is not a list of ranks")


def test_tee_works_in_either_order_and_needs_files(tmp_path):
    for options in ("--tee", "--output-dir", tmp_path), ("--output-dir", tmp_path, "--tee"):
        assert muster(*options, "-n", "1", "echo", "hi").ok().out == "hi\n" == (tmp_path / "0.stdout").read_text()
    assert muster("--tee", "-n", "1", "true").ok().said == ["ignoring --tee: it is for --output-dir"]


def test_summary_names_the_idle_the_busy_and_the_largest_rank_and_counts_restarts(tmp_path):
    work = script(tmp_path / "work", "import time\nhog = b'x' * 80_000_000\nwhile time.process_time() < 1.1: pass", PYTHON)
    rank = script(tmp_path / "rank", f"[ $RANK != 1 ] || {{ mkdir {tmp_path}/once 2>&- && exit 1; exec {work}; }}")
    text = muster("--summary", "--restarts", "1", "-H", "n1:2,n2:2", rank).ok().err
    found = re.search(r"""muster: summary: the job took (.*) s, and its last attempt ran for (.*) s
  CPU time: (.*) s in 4 ranks, which kept (.*) CPUs busy
  uneven: from 0.0 s \(rank [023] on n.\) to 1.\d s \(rank 1 on n1\)
  idle: 3 ranks used under 5% of a CPU: 0,2-3
  peak memory: (.*) MB at most \(rank 1 on n1\), .* MB on average
  restarts: 1; earlier attempts ran for (.*) s, and restarting took (.*) s
$""", text)
    assert found, text
    total, ran, cpu, busy, memory, earlier, between = map(float, found.groups())
    assert 1.1 <= cpu <= ran + 0.2 and abs(busy - cpu / ran) < 0.2 and 80 < memory < 120 and total >= ran + earlier + between - 0.2


def test_summary_comes_before_the_verdict_and_only_if_ranks_ran():
    job = muster("--summary", "-n", "1", "false")
    assert job.status == 1 and job.said[0].startswith("summary: ") and "rank 0" in job.said[1] and "restarts" not in job.err
    assert "summary" not in muster("--summary", "--agent", "false", "-H", "n1", "true").err


def test_each_job_gets_its_own_report_in_a_directory(tmp_path):
    (tmp_path / "site").write_text(f"report = {tmp_path}/all/reports/\n")
    site = {"MUSTER_SITE_DEFAULTS": tmp_path / "site"}
    muster("-n", "1", "true", env=site).ok()
    muster("-n", "1", "false", env=site)
    muster("--report", tmp_path / "all/reports", "--nodes", "x", "true")
    files = sorted((tmp_path / "all/reports").iterdir())
    assert sorted(json.loads(file.read_text())["status"] for file in files) == [0, 1, 125]
    assert all(re.fullmatch(r"\d{8}-\d{6}-head-\d+-\d{6}\.json", file.name) for file in files), files
