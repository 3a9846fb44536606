"""Hosts that share no files with the launcher, and have next to nothing installed."""

import shutil
from pathlib import Path

from cluster import run, script
from odd_agents import ENTER

C_LIBRARY = "libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2".split()


def jailed_agent(directory, c_library=False):
    """An agent that lands in a root with busybox and what the kernel provides. Each host keeps its own /tmp."""
    jail = directory / "jail"
    for name in ("bin", "usr/bin", "tmp", "proc", "sys", "dev", "etc"):
        (jail / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", jail / "bin")
    shutil.copy("/etc/hosts", jail / "etc")
    run("chroot", jail, "/bin/busybox", "--install", "-s", "/bin").ok()
    (jail / "usr/bin/env").symlink_to("/bin/busybox")
    if c_library:
        paths = [Path(word) for word in run("ldd", "/bin/true").ok().out.split() if word.startswith("/")]
        libc = next(path for path in paths if path.name == "libc.so.6")
        for path in [*paths, *(libc.with_name(name) for name in C_LIBRARY)]:
            (jail / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, jail / path.relative_to("/"))
        (jail / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    mounts = f"for d in tmp proc sys dev; do mount --rbind /$d {jail}/$d; done"
    return script(directory / "agent", f'h=$1; shift; exec {ENTER} unshare -m sh -c '
                  f'\'{mounts}; exec env -i PATH=/bin /usr/sbin/chroot {jail} "$@"\' sh "$@"')


def write_files(top, files):
    """FILES maps paths to texts. A text that starts with "-> " makes a link."""
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("-> "):
            (top / name).symlink_to(text[3:])
        else:
            (top / name).write_text(text)
    return top


def read_files(top):
    """The reverse of write_files."""
    return {str(path.relative_to(top)): f"-> {path.readlink()}" if path.is_symlink() else path.read_text()
            for path in top.rglob("*") if path.is_symlink() or path.is_file()}
