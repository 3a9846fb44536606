"""What a script can rely on in the release still holds. Each case runs under the release, which `make` builds
from the history, and under this build. The new answer may say more, but nothing less and nothing else."""

import json
import os
import re
import signal

import pytest

from cluster import ACTOR, CONDA, MUSTER, Job, find, greetings, mpi, run, wait_for
from joiners import join, statuses

pytestmark = pytest.mark.slow
RELEASE = CONDA.parent / "released-474f2e1"
OLD = str(RELEASE / "muster")
BOTH = [OLD, MUSTER]

# Fields that differ from run to run, or are prose. Only their types must hold, and a hint may be new.
VARYING = {"muster", "started", "ended", "pid", "cpu_seconds", "memory_bytes", "peak_memory_bytes", "join", "launch", "ship", "run",
           "end", "message", "hint", "remedy"}


def breaks(old, new, path="", varying=VARYING):
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in (breaks(old[key], new[key], f"{path}.{key}", varying) if key in new
                                                   else [f"{path}.{key} is gone"])]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for i, pair in enumerate(zip(old, new)) for found in breaks(*pair, f"{path}[{i}]", varying)]
    if old is None and path.endswith(".hint"):
        return []
    kinds = {float if type(value) is int else type(value) for value in (old, new)}
    holds = len(kinds) == 1 and (old == new or path.rpartition(".")[2] in varying)
    return [] if holds else [f"{path} was {old!r}, and is {new!r}"]


def test_the_comparison_finds_a_break():
    old = {"a": [1], "b": None, "c": True, "pid": 1, "started": 1, "same": 1}
    assert len(breaks(old, {"a": [2], "c": 1, "pid": "1", "started": 2.5, "same": 1, "new": 1})) == 4


# The names that the release's manual lists, by a value that they take.
OPTIONS = {
    "": "--ship --keep-going --tag-output --report-bindings -v --verbose --dry-run --json --doctor --stacks -pernode -nolocal "
        "-skip-launch-node --oversubscribe --nooversubscribe -bynode -byslot --use-hwthread-cpus -genvall -genvnone -envall -envnone "
        "-l -prepend-rank --timestamp-output --merge-stderr-to-stdout --enable-recovery -disable-auto-cleanup --display-map "
        "--display-allocation --do-not-launch -print-all-exitcodes -d -debug --debug-daemons --leave-session-attached "
        "--allow-run-as-root -q --quiet --noprefix -disable-x --abort-on-failure --bind-to-core --bind-to-none --bind-to-socket "
        "--bycore --bysocket --continuous --debug-devel --disable-recovery --display-comm --display-devel-allocation "
        "--display-devel-map --display-topo --fwd-mpirun-port --get-stack-traces --hetero-nodes --label --line-buffer --loadbalance "
        "--local-output --no-abort-on-failure --no-aggregate-help --no-label --no-line-buffer --no-transfer --no-vni --novm --pool "
        "--preload-binary --report-state-on-timeout --show-progress --single-node-vni --survive --transfer --xml -check-mpi -dapl "
        "-disable-hostname-propagation -enable-x -exitinfo -export -export-all -gdb -hybrid-hosts -ib -mps -aps -ofi -ordered-output "
        "-pmi-port -prepend-timestamp -print-rank-map -prot -psm -rdma -rr -s -silent-abort -ssh -tv -trace -t --resume",
    "1": "--gpus-per-rank --node-rank --cpus-per-proc --cpus-per-rank --cpu-set --cpu-list --stdin --depth --slot-list --spares "
         "-gpus-per-proc -npersocket --stream-buffering",
    "3": "-n --np --ppn --fanout --nodes --job-id --connect --timeout --grace --launch-timeout --host-timeout --restarts -c -N "
         "-npernode -perhost -usize --final-status --idle-timeout --max-restarts --ntasks --ntasks-per-node -branch-count -grr",
    "c:2,n[01-02]": "-H --host --hosts -hostlist -hosts-group",
    "hosts": "--hostfile -f -machinefile --default-hostfile --ship-file -machine --preload-files",
    "key": "--key",
    "pem": "--cert --cert-key --ca",
    "ranks": "-rf --rankfile",
    "programs": "--app -configfile",
    "node": "--map-by --rank-by --mapby --rankby",
    "core": "--bind-to --bindto --cpu-bind -binding",
    "A=1": "-x",
    "A 1": "-genv -env --mca --gmca --prtemca --pmixmca --gomca --gpmixmca --omca",
    "A,B": "-genvlist -envlist",
    "/usr": "--wdir --tmpdir --remote-path --output-dir -wd -gwdir --path --prefix --output-filename --output-directory",
    "rsh": "--agent --daemon-wrapper -launcher -bootstrap -launcher-exec -bootstrap-exec -bootstrap-exec-args --rsh -r",
    "lo": "--net -iface",
    "7000-7099": "--ports",
    "n1:7000": "--join",
    "out.%r": "--report -prepend-pattern -outfile-pattern -outfile -errfile-pattern -errfile --report-pid --termination-log "
              "--task-log",
    "(vector,(0,2,1))": "-rankmap",
    "interleave": "-membind --mem-bind",
    "word": "-demux -topolib -rmk -memory-alloc-kinds -soft -arch -file -initial-errhandler --debugger --gpu-bind --launch-agent "
            "--ompi-server --personality --report-uri --rlimits --umask --xml-file --xterm -gtool -gtoolfile -localhost -nameserver "
            "-order-nodes",
    "1:node": "--ppr",
    "pmix": "--pmi",
    "hydra": "--dialect",
    "map": "--display",
    "tag": "--output",
    "never": "--pty",
    "USR1": "--forward-signals",
    "USR1@5": "--warn-signal",
    "ulfm": "--with-ft",
    "recoverable": "--runtime-options --rtos",
    "parameters": "--tune -am --amca",
    "0 gdb": "--debug-rank",
    "/": "--topology",
    "tasks": "--tasks",
}
TORCHRUN_OPTIONS = {
    "": "-m --module --no-python --run-path --virtual-local-rank --standalone",
    "0": "--node-rank --local-ranks-filter",
    "1": "--nnodes",
    "3": "--nproc-per-node --max-restarts --shutdown-timeout --monitor-interval -r --redirects -t --tee",
    "word": "--role --rdzv-id --log-dir --duplicate-stdout-filters --duplicate-stderr-filters",
    "static": "--rdzv-backend",
    "n1:7000": "--rdzv-endpoint",
    "timeout=9": "--rdzv-conf",
    "n1": "--master-addr --local-addr",
    "7000": "--master-port",
    "spawn": "--start-method",
    "node": "--numa-binding",
    "SIGTERM": "--signals-to-handle",
    "null": "--event-log-handler",
    "default": "--logs-specs",
}
PARAMETERS = {
    "rsh": "plm_rsh_agent orte_rsh_agent plm_ssh_agent HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP HYDRA_LAUNCHER_EXEC "
           "HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC",
    "-4": "plm_rsh_args plm_ssh_args HYDRA_LAUNCHER_EXTRA_ARGS HYDRA_LAUNCH_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
    "1": "plm_rsh_disable_qrsh plm_ssh_disable_qrsh plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn plm_base_verbose "
         "orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames rmaps_base_oversubscribe mpi_paffinity_alone opal_paffinity_alone "
         "I_MPI_PIN rmaps_base_pernode rmaps_ppr_pernode rmaps_base_byslot rmaps_base_bynode rmaps_base_bycore rmaps_base_n_pernode "
         "rmaps_ppr_n_pernode rmaps_base_n_persocket rmaps_ppr_n_persocket PALS_DEPTH hwloc_base_slot_list hwloc_base_cpu_list "
         "hwloc_base_cpu_set hwloc_default_cpu_list rmaps_base_display_map state_base_continuous state_base_recoverable "
         "orte_allowed_exit_without_sync prte_allowed_exit_without_sync rmaps_base_cpus_per_rank rmaps_base_cpus_per_proc "
         "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS orte_timestamp_output prte_enable_recovery "
         "orte_enable_recovery hwloc_base_bind_to_socket hwloc_base_bind_to_core rmaps_base_no_oversubscribe orte_display_alloc "
         "ras_base_display_alloc hwloc_base_use_hwthreads_as_cpus rmaps_base_no_schedule_local I_MPI_FAULT_CONTINUE orte_tag_output "
         "iof_base_redirect_app_stderr_to_stdout PALS_LABEL hwloc_base_report_bindings",
    "3": "plm_rsh_num_concurrent plm_ssh_num_concurrent orte_set_default_slots prte_set_default_slots I_MPI_PERHOST "
         "MPIEXEC_UNIVERSE_SIZE MPIEXEC_TIMEOUT PALS_NRANKS PALS_PPN orte_startup_timeout I_MPI_JOB_STARTUP_TIMEOUT "
         "odls_base_sigkill_timeout I_MPI_MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT",
    "hosts": "orte_default_hostfile prte_default_hostfile HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE PALS_HOSTFILE",
    "lo": "oob_tcp_if_include oob_tcp_if_exclude prte_if_include prte_if_exclude HYDRA_IFACE I_MPI_HYDRA_IFACE",
    "7000-7099": "oob_tcp_dynamic_ipv4_ports MPIEXEC_PORT_RANGE",
    "node": "rmaps_base_mapping_policy rmaps_default_mapping_policy HYDRA_MAPPING rmaps_base_schedule_policy "
            "rmaps_base_ranking_policy rmaps_default_ranking_policy",
    "core": "hwloc_base_binding_policy hwloc_default_binding_policy HYDRA_BINDING PALS_CPU_BIND I_MPI_PIN_DOMAIN I_MPI_PIN_CELL",
    "A=1": "mca_base_env_list",
    "none": "HYDRA_ENV hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy",
    "/usr": "orte_tmpdir_base prte_tmpdir_base PALS_WDIR",
    "0": "state_base_error_non_zero_exit PALS_ABORT_ON_FAILURE orte_abort_on_non_zero_status prte_abort_on_non_zero_status "
         "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT",
    "c,d": "PALS_HOSTLIST I_MPI_HYDRA_HOSTS_GROUP orte_default_dash_host prte_default_dash_host",
    "7000:7099": "MPIEXEC_PORTRANGE I_MPI_PORT_RANGE",
    "compact": "I_MPI_PIN_ORDER",
    "1:node": "rmaps_base_pattern rmaps_ppr_pattern",
    "ranks": "orte_rankfile rmaps_rank_file_path",
    "local": "HYDRA_MEMBIND PALS_MEM_BIND",
    "USR1": "ess_base_forward_signals ess_hnp_forward_signals",
    "stacksize:unlimited": "opal_set_max_sys_limits prte_set_max_sys_limits",
}
TESTED_BELOW = "--keygen --status --ready --listen --allow --as --version -V --help -h".split()
REFUSED = ("-soft -arch -file -initial-errhandler --xterm -gdb -tv --debugger -trace -t -check-mpi -gtool -gtoolfile -aps -mps "
           "--gpu-bind --xml --xml-file -order-nodes").split()
# options_in cuts these out of -IB, -RDMA, -check_mpi and the like, which are other spellings of options in the table.
FRAGMENTS = "-D -I -O -P -R -check".split()
# What some options need beside them.
BESIDE = {"--join --nodes --node-rank --job-id --local-output": "--join n1:7000 --nodes 3 --key key",
          "--cert --cert-key --ca --connect": "-H a:2,b --connect 3 --cert pem --cert-key pem --ca pem",
          "--task-log --resume": "-H a:2,b --tasks tasks --task-log log"}
GIVE_HOSTS = "-H --host --hosts -hostlist -hosts-group --hostfile -f -machinefile -machine --default-hostfile".split()


def each(table):
    return [(name, value) for value, names in table.items() for name in names.split()]


def manual(section=".TH"):
    return (RELEASE / "muster.1").read_text().replace("\\-", "-").partition(section)[2]


def helps(program):
    return "".join(run(program, f"--as={role}", "--help").ok().out for role in ("launcher", "daemon", "rank"))


def options_in(text):
    return set(re.findall(r"(?<![\w\]-])--?[A-Za-z][a-z-]*", text))


def test_the_tables_have_all_that_the_release_lists():
    assert options_in(manual() + helps(OLD)) == {*dict(each(OPTIONS)), *dict(each(TORCHRUN_OPTIONS)), *TESTED_BELOW, *FRAGMENTS}
    listed = manual("untouched.").partition(".SH")[0]
    assert set(re.findall(r"\w+_\w+", listed)) == set(dict(each(PARAMETERS)))


def test_help_and_version():
    assert options_in(helps(OLD)) <= options_in(helps(MUSTER))
    assert run(MUSTER, "-h").ok().out == run(MUSTER, "--help").ok().out
    for program in BOTH:
        for option in ("-V", "--version"):
            assert re.match(r"muster \d+\.\d+\.\d+ ", run(program, option).ok().out)


@pytest.fixture
def plan_breaks(tmp_path):
    """plan_breaks(WORDS, ENV) compares the two dry runs."""
    (tmp_path / "hosts").write_text("a slots=2\nb\n")
    (tmp_path / "ranks").write_text("rank 0=b slot=0\nrank 1=a slot=0\n")
    run(OLD, "--keygen", tmp_path / "key").ok()
    run("openssl", "req", "-x509", "-noenc", "-newkey", "rsa:2048", "-subj", "/CN=a", "-keyout", tmp_path / "pem", "-out",
        tmp_path / "pem").ok()
    (tmp_path / "programs").write_text("-n 1 true\n-n 2 false\n")
    (tmp_path / "parameters").write_text("btl = self,tcp\n")
    (tmp_path / "tasks").write_text("true\n")

    def compare(words, env={}, role="launcher"):
        program = [] if {"programs", "tasks"} & set(words) else ["true"]
        old, new = (run(each, f"--as={role}", "--dry-run", "--json", *words, *program, env={"MUSTER_AGENT": None, **env}, cwd=tmp_path)
                    for each in BOTH)
        if old.status != (125 if role == "launcher" and set(words) & set(REFUSED) else 0):
            return [f"{words} {env}: the release exited with {old.status}: {old.err}"]
        if old.status or new.status:
            return breaks(old.status, new.status, f"{words} {env} {new.err}: the status")
        return breaks(json.loads(old.out), json.loads(new.out), f"{words} {env}: ")
    return compare


def beside(name):
    usual = "" if name in GIVE_HOSTS else "-H a:2,b:2"
    words = next((words for names, words in BESIDE.items() if name in names.split()), usual).split()
    return [word for pair in zip(words[::2], words[1::2]) if pair[0] != name for word in pair]


def test_options(plan_breaks):
    assert not [found for name, value in each(OPTIONS) for found in plan_breaks([*beside(name), name, *value.split()])]


def test_torchruns_options(plan_breaks):
    assert not [found for name, value in each(TORCHRUN_OPTIONS) for found in plan_breaks([name, *value.split()], role="torchrun")]


def test_variables_for_options(plan_breaks):
    own = options_in(manual(".SH OPTIONS").partition(".SH")[0]) - {"--debug-rank", "--pool", "--tasks"}
    assert not [found for name, value in each(OPTIONS) if name in own for found in
                plan_breaks(beside(name), {"MUSTER_" + name.lstrip("-").upper().replace("-", "_"): value or "1"})]


def test_other_launchers_parameters(plan_breaks):
    found = []
    for name, value in each(PARAMETERS):
        hosts = [] if value in ("hosts", "c,d") else ["--hostfile", "hosts"]
        for variable in [name] if name.isupper() else [f"OMPI_MCA_{name}", f"PRTE_MCA_{name}"]:
            found += plan_breaks(hosts, {variable: value})
        if name.islower():
            found += plan_breaks([*hosts, "--mca", name, value])
    assert not found


def test_placements(plan_breaks):
    lines = ["-n 7", "-n 7 --map-by node", "-n 5 --map-by slot --rank-by node", "-n 4 --rank-by fill", "--map-by ppr:2:node",
             "--map-by ppr:1:socket", "-n 9 --map-by slot:OVERSUBSCRIBE", "--map-by core:PE=1", "-n 2 --map-by numa:NOLOCAL",
             "-n 2 --map-by hwthread:NOOVERSUBSCRIBE", "-n 2 --bind-to user:0,1", "-n 1 false : -n 4", "-n 1 -wdir /usr false : -n 2",
             "-n 2 false : -H c:2 -n 2", "--map-by node -n 3 false : -n 2", "-ppn 2 -n 7", "-np 2 --timeout=1.5 --grace 0"]
    assert not [found for line in lines for found in plan_breaks(["-H", "a:3,b,a,c:2", *line.split()])]


ENDINGS = [
    (0, ["-H", "n1:2,n2", ACTOR, "hello", ":", "-n", "1", "true"]),
    (7, ["-H", "n1", "--restarts", "1", "sh", "-c", "exit 7"]),  # a second rank might be ended before it starts
    (3, ["-H", "n1,n2", "--keep-going", "sh", "-c", "exit $((MUSTER_RANK * 3))"]),
    (139, ["-H", "n1", "sh", "-c", "ulimit -c 0; kill -SEGV $$"]),
    (1, ["-H", "n1", "sh", "-c", "echo cmd=init pmi_version=1 pmi_subversion=1 >&3; read reply <&3"]),
    (5, ["-H", "n1", "sh", "-c", "echo cmd=init pmi_version=1 pmi_subversion=1 >&3; read reply <&3; "
                                 "echo cmd=abort exitcode=5 >&3; exec sleep 99"]),
    (124, ["-H", "n1", "--timeout", "3", ACTOR, "wait"]),
    (125, ["-H", "n1", "--agent", "false", "true"]),
    (125, ["-H", "n1", "--wdir", "/nonexistent", "true"]),
    (125, ["-H", "n1", "-outfile", "/dev/full", "sh", "-c", "echo; exec sleep 99"]),
    (126, ["-H", "n1", "/etc/passwd"]),
    (127, ["-H", "n1", "/nonexistent"]),
]


@pytest.mark.parametrize("status, words", ENDINGS)
def test_exit_statuses_and_reports(status, words, tmp_path):
    reports = []
    for program in BOTH:
        assert run(program, "--report", tmp_path / "report", *words).status == status
        reports.append(json.loads((tmp_path / "report").read_text()))
    assert not breaks(*reports)
    assert abs(reports[1]["started"] - reports[0]["ended"]) < 60 and reports[1]["started"] <= reports[1]["ended"]


def status_that_lists(pids, program, job):
    """A rank can print before its daemon has reported its start."""
    asked = json.loads(run(program, "--status", "--json", job.pid).ok().out)
    return {rank["pid"] for rank in asked["ranks"]} == set(pids) and asked


@pytest.mark.parametrize("status, victim, number", [(130, None, signal.SIGINT), (143, None, signal.SIGTERM),
                                                    (125, "musterd", signal.SIGKILL)])
def test_status_and_then_a_signal(status, victim, number, tmp_path):
    answers = []
    for program in BOTH:
        job = Job(program, "--report", tmp_path / "report", "-H", "n1:2", ACTOR, "wait")
        pids = job.ready(2)
        asked = wait_for(lambda: status_that_lists(pids, program, job), "the launcher to hear of both ranks")
        os.kill(find(victim, "n1")[0] if victim else job.pid, number)
        assert job.finish().status == status
        answers.append({"status": asked, "report": json.loads((tmp_path / "report").read_text())})
    assert not breaks(*answers)


def test_a_reports_units(tmp_path):
    burn = "import time\nheld = b'x' * 200_000_000\nwhile time.process_time() < 1: pass"
    for program in BOTH:
        run(program, "--report", tmp_path / "report", "-n", "1", "/usr/bin/python3", "-c", burn).ok()
        attempt = json.loads((tmp_path / "report").read_text())["attempts"][0]
        rank = attempt["ranks"][0]
        assert 0.9 < rank["cpu_seconds"] < 9 and 2e8 < rank["peak_memory_bytes"] < 3e8 and 0.9 < attempt["phase_seconds"]["run"] < 90


def test_usage_errors_and_a_reader_that_quits():
    for program in BOTH:
        assert run(program, "--no-such-option", "true").status == run(program, "-n", "many", "true").status == 125
        job = run("bash", "-c", f"{program} -n 1 yes | head -n 1; exit ${{PIPESTATUS[0]}}")
        assert (job.status, job.err) == (141, "")


@pytest.mark.parametrize("status, program", [(0, "true"), (125, "/nonexistent")])
def test_doctor(status, program):
    old, new = (run(each, "--doctor", "--json", "-H", "n1,n2", program) for each in BOTH)
    assert old.status == new.status == status
    assert not breaks(json.loads(old.out), json.loads(new.out), varying={"value", "remedy"})


def test_the_ranks_variables():
    """Those that hold a port, a random name or a temporary path need only be set."""
    varying = {"MASTER_PORT", "PMIX_NAMESPACE", "PMIX_SERVER_URI21", "OMPI_MCA_orte_precondition_transports",
               "OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory", "MUSTER_SHIP_DIR",
               "I_MPI_SHM_FILE_PREFIX_4K", "TORCHELASTIC_ERROR_FILE", "UCX_POSIX_DIR"}
    seen = []
    for program in BOTH:
        job = run(program, "--tag-output", "--ship-file", "/etc/passwd", "-H", "n1:2,n2", "-x", "A=1", "-n", "1", "env", ":", "-n", "2",
                  "env", env={"MINE": "x", "HOSTNAME": "mine", "DISPLAY": ":0", "PMI_RANK": "9", "MUSTER_GRACE": "3"}).ok()
        seen.append({f"{rank}.{name}": value for rank, name, value in re.findall(r"^\[(\d)\] (\w+)=(.*)", job.out, re.M)})
        assert seen[-1]["2.MUSTER_LOCAL_SIZE"] == "1" and not {"0.DISPLAY", "0.MUSTER_GRACE"} & set(seen[-1])
    assert not breaks(*seen, varying=varying)


def test_the_rank_wrappers_variables():
    env = {"PMI_RANK": "1", "PMI_SIZE": "2", "MPI_LOCALRANKID": "1", "MPI_LOCALNRANKS": "2"}
    words = ["--as=rank", "--bind-to", "core", "--map-by", "core", "--report-bindings", "sh", "-c", "env; taskset -p $$ | sed 's/.*:/c=/'"]
    assert not breaks(*(dict(line.split("=", 1) for line in run(each, *words, env=env).ok().lines) for each in BOTH))


def test_output_files_and_a_real_program(tmp_path):
    for program, directory in zip(BOTH, ("old", "new")):
        run(program, "-H", "n1,n2", "--output-dir", tmp_path / directory, mpi("openmpi4")).ok()
    old, new = ({path.name: path.read_text() for path in (tmp_path / directory).iterdir()} for directory in ("old", "new"))
    assert old == new and "rank=1" in new["1.stdout"]


@pytest.mark.parametrize("maker, user", [BOTH, BOTH[::-1]])
def test_key_files(maker, user, tmp_path):
    key = tmp_path / "job.key"
    run(maker, "--keygen", key).ok()
    jobs = [join("n1", key, "--ppn", "1", ACTOR, "hello", nodes=2, program=user),
            Job(user, "--join", "n1:7000", "--nodes", "2", "--ppn", "1", ACTOR, "hello", host="n2", env={"MUSTER_SECRET": key.read_text()})]
    assert statuses(jobs) == [0, 0] and jobs[0].lines == greetings(["n1", "n2"])


@pytest.mark.parametrize("program", BOTH)
def test_standing_daemons(program, issue, tmp_path):
    run(OLD, "--keygen", tmp_path / "key").ok()
    key = ["--key", tmp_path / "key"]
    for daemons, users in (key, key), ([*issue("n1", "subjectAltName=DNS:n1"), "--allow", "alice"], issue("alice")):
        daemon = Job(program, "--as=daemon", "--listen", "7000", *daemons, host="n1").expect("listening", stream="stderr")
        assert run(program, "--connect", "7000", *users, "-H", "n1", ACTOR, "hello").ok().lines == greetings(["n1"])
        daemon.signal(signal.SIGTERM).finish().ok()


def test_the_release_is_told_that_it_is_another_build(key):
    """The greeting must outlive every build."""
    first = join("n1", key, "true", nodes=2)
    assert "build" in join("n2", key, "true", nodes=2, program=OLD).finish().fails(125, "").err
    first.signal(signal.SIGTERM).finish()
