# Fish completion for muster. The options come from --help, so they cannot fall behind.

set -l choices '
@CHOICES@
'

command -q muster; and muster --help | while read -l line
    set -l row (string match -r -- '^ +(-\S+)((?: \S+)*)  +(.*)$' $line); or continue
    set -l name $row[2]
    set -l arguments (string trim -- $row[3])
    set -l spec --description $row[4]

    if string match -q -- '--*' $name
        set -a spec --long-option (string sub -s 3 -- $name)
    else
        set -a spec --short-option (string sub -s 2 -- $name)
    end

    if set -l offered (string split \n -- $choices | string replace -rf -- "^$name " '')
        set -a spec --exclusive --arguments $offered
    else if test $name = -H
        set -a spec --exclusive --arguments '(__fish_print_hostnames)'
    else if string match -qr -- '^[^[]' $arguments
        set -a spec --require-parameter
    end
    complete --command muster $spec
end
