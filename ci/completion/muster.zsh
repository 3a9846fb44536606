#compdef muster
# Zsh completion for muster. The options come from --help, so they cannot fall behind.

local line name argument spec MATCH MBEGIN MEND choices='
@CHOICES@
'
local -a specs match mbegin mend
local -A actions=(-H _hosts)

for line in ${(f)choices}; do
    actions[${line%% *}]="(${line#* })"
done

for line in ${(f)"$(_call_program options $words[1] --help)"}; do
    [[ $line =~ '^ +(-[^ ]+)(( [^ ]+)*)  +(.*)$' ]] || continue
    name=$match[1]
    spec="*${name}[${match[4]//(#m)[\[\]:\\]/\\$MATCH}]"
    for argument in ${=match[2]}; do
        case $argument in
        \[*) ;; # optional
        DIR) spec+=":DIR:_directories" ;;
        FILE | PATH) spec+=":${argument}:_files" ;;
        *) spec+=":${argument//:/\\:}:$actions[$name]" ;;
        esac
    done
    specs+=($spec)
done

_arguments $specs '(-)1:program:_command_names -e' '*::argument:_normal'
