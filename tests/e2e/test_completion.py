"""The completion scripts, as `make install` leaves them, in the real shells."""
import os
import re

import pytest

from cluster import BUILD, MUSTER, ROOT, muster, run

CHOICES = {option: values for option, *values in map(str.split, (ROOT / "ci/completion/choices").read_text().splitlines())}
ENV = {"PATH": f"{BUILD}:{os.environ['PATH']}"}

BASH = """
. "$1/bash-completion/completions/muster"
read -ra COMP_WORDS <<<"$2|"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
COMP_WORDS[-1]=${COMP_WORDS[-1]%|}
_muster
printf '%s\\n' "${COMPREPLY[@]}"
"""

# Zsh completes only on a terminal. Here the tab key inserts every match, and Enter has a stand-in
# for muster write them to a file.
ZSHRC = """
fpath=($SHARE/zsh/site-functions $fpath)
autoload compinit && compinit -u -D
zstyle ':completion:*' completer _all_matches _complete
zstyle ':completion:*' insert true
zstyle ':completion:*' verbose false
finish() { print -rl -- ${(Q)${(z)BUFFER}} >$ZDOTDIR/words; exit }
zle -N finish
bindkey '^J' finish '^M' finish
"""
ZSH = """
zmodload zsh/zpty
zpty shell zsh -d -i
zpty -w shell "$1"$'\\t'
while zpty -r shell line; do :; done
"""


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    run("make", "-s", "-C", ROOT, "install-completion", f"PREFIX={prefix}", f"BUILD={prefix}/build").ok()
    return prefix / "share"


@pytest.fixture(params=["bash", "zsh", "fish"])
def offered(request, share, tmp_path):
    """A function that gives the words with which the shell offers to complete a line."""
    def bash(line):
        return run("bash", "-c", BASH, "bash", share, line, env=ENV, cwd=tmp_path).ok().out.split()

    def zsh(line):
        (tmp_path / ".zshrc").write_text(ZSHRC)
        run("zsh", "-fc", ZSH, "zsh", line, env={**ENV, "ZDOTDIR": tmp_path, "SHARE": share, "TERM": "xterm"}, cwd=tmp_path).ok()
        return (tmp_path / "words").read_text().split()[line.count(" "):]

    def fish(line):
        ask = "set fish_complete_path $argv[1]/fish/vendor_completions.d; complete --do-complete $argv[2]"
        job = run("fish", "--no-config", "-c", ask, share, line, env={**ENV, "HOME": tmp_path}, cwd=tmp_path).ok()
        assert job.err == ""
        return [row.split("\t")[0] for row in job.out.splitlines()]

    shell = {"bash": bash, "zsh": zsh, "fish": fish}[request.param]
    return lambda line: set(shell(line))


def test_every_option_of_the_help_is_offered(offered):
    options = set(re.findall(r"^ +(-\S+)", muster("--help").ok().out, re.M))
    assert {"-n", "--hostfile"} < options
    assert offered("muster -") - {"-"} == options
    assert offered("muster -n 4 --hostf") == {"--hostfile"}


def test_an_options_values_are_offered(offered):
    assert offered("muster --pty ") == {"auto", "always", "never"}
    assert offered("muster -n 4 --bind-to l") >= {"l1cache", "l2cache", "l3cache"}


def test_muster_accepts_every_value_that_is_offered():
    for option, values in CHOICES.items():
        for value in values:
            run(MUSTER, option, value, "--help").ok()
    assert run(MUSTER, "--pty", "sometimes", "--help").status != 0
