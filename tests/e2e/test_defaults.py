"""The site's and the user's files of defaults."""

import json

import pytest

from cluster import muster


@pytest.fixture
def env(tmp_path):
    (tmp_path / ".config/muster").mkdir(parents=True)
    (tmp_path / "site").write_text("")
    return {"HOME": tmp_path, "MUSTER_SITE_DEFAULTS": tmp_path / "site", "MUSTER_AGENT": None}


def test_the_nearer_source_wins_and_dry_run_names_it(env, tmp_path):
    user = tmp_path / ".config/muster/defaults.conf"
    (tmp_path / "site").write_text("\ufeff# ours\r\n\r\nagent = 'ssh -p 1'\r\n  PPN=2 \r\n--hosts a\r\ntag_output\r\ngrace = 5\r\n")
    user.write_text("ppn 3\nhosts = b\n")
    plan = json.loads(muster("--dry-run", "--json", "--grace", "7", "x", env=env).ok().out)
    assert (plan["agent"], plan["size"], [host["name"] for host in plan["hosts"]]) == (["ssh", "-p", "1"], 3, ["b"])
    last = {row["name"]: row["file"] or row["from"] for row in plan["settings"]}
    assert (last["--agent"], last["--ppn"], last["--grace"]) == (f"{tmp_path}/site", str(user), "command line")
    assert f"--ppn 3 (file {user}: ppn)" in muster("--dry-run", "x", env=env).ok().out
    assert muster("echo", "hi", env={**env, "MUSTER_H": "head", "MUSTER_PPN": 1}).ok().out == "[0] hi\n"


@pytest.mark.parametrize("text, pattern, hint", [
    ("\nbindto = core\n", "site:2: 'bindto' is not an option", "did you mean bind-to"),
    ("ppn = many\n", "site:1: ppn: 'many' is not", None),
    ("ppn\n", "site:1: ppn needs N", None), ("keygen = k\n", "site:1: 'keygen' is not an option that can have a default", None)])
def test_a_bad_line_is_named(text, pattern, hint, env, tmp_path):
    (tmp_path / "site").write_text(text)
    muster("true", env=env).fails(125, pattern, hint)


def test_a_hash_within_quotes_is_text(env, tmp_path):
    (tmp_path / "site").write_text("""x = "A=a#b" # a comment\nx = B=it's # another\n""")
    assert muster("-n", 1, "printenv", "A", "B", env=env).ok().out == "a#b\nit's\n"


def test_a_named_file_must_exist(env):
    muster("true", env={**env, "MUSTER_SITE_DEFAULTS": "/nowhere"}).fails(125, "cannot read /nowhere")
