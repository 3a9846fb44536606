# shellcheck shell=bash
# Bash completion for muster. The options come from --help, so they cannot fall behind.

_muster() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} offered
    local choices='
@CHOICES@
'

    if [[ $before == -H ]]; then
        offered=$(compgen -A hostname)
    elif [[ $word == -* ]]; then
        offered=$("${COMP_WORDS[0]}" --help | awk '$1 ~ /^-/ { print $1 }')
    else
        offered=$(before=$before awk '$1 == ENVIRON["before"] { $1 = ""; print }' <<<"$choices")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$word")
}

complete -o default -F _muster muster
