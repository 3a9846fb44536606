#!/bin/sh
# demo.sh DIRECTORY: shows a job that loses a host, and one that hangs. DIRECTORY has solver and deadlock, built.
set -eu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
ln -s "$1/solver" "$1/deadlock" .

show() {
    echo "\$ $*"
    "$@" 2>&1 || echo "(exit status $?)"
}

echo "An MPI job loses a host after its first checkpoint, and goes on with a spare:"
show muster --pretend-hosts 4 --spares 1 --restarts 1 ./solver | while IFS= read -r line; do
    echo "$line"
    case $line in
    *"to be host2;"*) host2=$(echo "$line" | sed 's/.*kill -9 \([0-9]*\).*/\1/') ;;
    "saved step 10") [ -e killed ] || { touch killed && show kill -9 "$host2"; } ;;
    "pi is 3.1415926"*) touch solved ;;
    esac
done

echo
echo "An MPI job hangs, and muster says where:"
show muster -n 4 --idle-timeout 3 ./deadlock | tee hang
[ -e killed ] && [ -e solved ] && grep -q "exit status 124" hang
