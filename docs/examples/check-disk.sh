#!/bin/sh
# check-disk.sh DIRECTORY MEGABYTES: fails unless that much space is free there.
free=$(df -Pm "$1" | awk 'NR == 2 { print $4 }')
[ "${free:-0}" -ge "$2" ] || {
    echo "$1 has only ${free:-0} MB free"
    exit 1
}
