"""Writes the parts of /sys and /proc that describe a host's CPUs, for muster's --topology and for HWLOC_FSROOT."""

from dataclasses import dataclass


@dataclass
class Host:
    """Sizes are in cores. As Linux does on x86, it numbers every core's first thread before any second one."""
    sockets: int
    socket: int
    numa: int
    l3: int
    threads: int = 2
    memory_nodes: int = 0  # NUMA nodes with no CPUs, after the others
    cpuset: str = ""


HOSTS = {
    "chiplets": Host(sockets=2, socket=16, numa=16, l3=4),
    "chiplets-nps2": Host(sockets=2, socket=16, numa=8, l3=4),
    "sub-numa": Host(sockets=2, socket=8, numa=4, l3=8),
    "memory-nodes": Host(sockets=2, socket=8, numa=8, l3=8, threads=1, memory_nodes=2),
    "cpuset": Host(sockets=2, socket=16, numa=8, l3=4, cpuset="4-11,16-23,36-43,48-55"),
}


def save(host, root):
    cores = host.sockets * host.socket
    everything = f"0-{cores * host.threads - 1}"

    def put(path, text):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{text}\n")

    def put_cpus(as_mask, as_list, core, size):
        first = core // size * size
        cpus = [each + thread * cores for thread in range(host.threads) for each in range(first, first + size)]
        mask = sum(1 << cpu for cpu in cpus)
        put(as_mask, ",".join(f"{mask >> shift & 0xffffffff:08x}" for shift in (32, 0)))
        put(as_list, ",".join(map(str, cpus)))

    for cpu in range(cores * host.threads):
        core, at = cpu % cores, f"sys/devices/system/cpu/cpu{cpu}"
        put(f"{at}/topology/physical_package_id", core // host.socket)
        put(f"{at}/topology/core_id", core % host.socket)
        for name, size in [("thread_siblings", 1), ("core_siblings", host.socket)]:
            put_cpus(f"{at}/topology/{name}", f"{at}/topology/{name}_list", core, size)
        for index, (level, kind, size) in enumerate([(1, "Data", 1), (1, "Instruction", 1), (2, "Unified", 1), (3, "Unified", host.l3)]):
            cache = f"{at}/cache/index{index}"
            for name, value in [("level", level), ("type", kind), ("size", f"{32 ** level}K")]:
                put(f"{cache}/{name}", value)
            put_cpus(f"{cache}/shared_cpu_map", f"{cache}/shared_cpu_list", core, size)
    nodes = cores // host.numa + host.memory_nodes
    for node in range(nodes):
        at = f"sys/devices/system/node/node{node}"
        put_cpus(f"{at}/cpumap", f"{at}/cpulist", node * host.numa, host.numa if node * host.numa < cores else 1)
        if node * host.numa >= cores:
            put(f"{at}/cpumap", "00000000,00000000")
            put(f"{at}/cpulist", "")
        put(f"{at}/meminfo", f"Node {node} MemTotal: 16777216 kB")
    put("sys/devices/system/node/online", f"0-{nodes - 1}")
    put("sys/devices/system/cpu/online", everything)
    put("proc/cpuinfo", "")
    put("proc/mounts", "cgroup2 /sys/fs/cgroup cgroup2 rw 0 0")
    put("proc/self/cpuset", "/")
    put("proc/self/status", f"Cpus_allowed_list:\t{host.cpuset or everything}")
    put("sys/fs/cgroup/cgroup.controllers", "cpuset")
    put("sys/fs/cgroup/cpuset.cpus.effective", host.cpuset or everything)
    put("sys/fs/cgroup/cpuset.mems.effective", f"0-{nodes - 1}")
    return root
