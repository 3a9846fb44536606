"""Agents as sites write them, as shell scripts that take HOST WORD..."""

ENTER = "nsenter -t $(cat /run/testbed/pid/$h) -n -m -u -i"

AGENTS = {
    "banner": 'echo "Welcome to $1"; echo "No warranty" >&2; printf "no newline"; exec rsh "$@"',
    "no_stdin": 'exec rsh "$@" </dev/null',
    "returns_at_once": 'setsid rsh "$@" &',
    "returns_at_once_with_stdin": 'exec 3<&0; setsid rsh "$@" <&3 &',
    "no_shell": f'h=$1; shift; exec {ENTER} "$@"',
    "silent": 'exec rsh "$@" >/dev/null 2>&1',
    "silent_and_gone": 'setsid rsh "$@" </dev/null >/dev/null 2>&1 &',
    "head_only": '[ $(hostname) = head ] || { echo "not from here" >&2; exit 1; }; exec rsh "$@"',
    "tcsh": 'h=$1; shift; exec rsh $h "exec tcsh -c \'$*\'"',
    "busybox": f'h=$1; shift; exec {ENTER} busybox sh -c "$*"',
    "kills_what_is_left": 'h=$1; shift; exec rsh $h "exec unshare --pid --fork --mount-proc $*"',
}
KEYED = {"silent", "silent_and_gone"}
