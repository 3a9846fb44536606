# shellcheck shell=bash
# Bash completion for muster. The options come from --help, so they cannot fall behind.

_muster() {
    local word=${COMP_WORDS[COMP_CWORD]} choices
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --map-by) choices='slot node seq hwthread core l1cache l2cache l3cache numa socket' ;;
    --rank-by) choices='slot node fill span' ;;
    --bind-to) choices='none auto hwthread core l1cache l2cache l3cache numa socket' ;;
    --mem-bind) choices='none firsttouch local interleave' ;;
    --dialect) choices='openmpi hydra intel mvapich' ;;
    --pty) choices='auto always never' ;;
    -H) choices=$(compgen -A hostname) ;;
    *) [[ $word == -* ]] && choices=$("${COMP_WORDS[0]}" --help | awk '$1 ~ /^-/ { print $1 }') ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${choices:-}" -- "$word")
}

complete -o default -F _muster muster
