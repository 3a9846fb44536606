"""The recipes of docs/python.md, and what each prints."""

import re
import shutil

from cluster import BUILD, CONDA, ENV, ROOT, STATE, file_on

PROGRAMS = ROOT / "tests/programs/frameworks"
SUMS = [f"process {rank} of 2: the sum is 3" for rank in range(2)]
RESULTS = {"JAX": SUMS, "Accelerate": SUMS, "Lightning": [f"rank {rank} of 4: the weight is 2.5" for rank in range(4)],
           "Dask": ["tasks ran on n1 n2"], "Ray": ["tasks ran on n1 n2"]}
OFFLINE = {"RAY_USAGE_STATS_ENABLED": 0, "HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1, "JAX_PLATFORMS": "cpu",
           "TPU_SKIP_MDS_QUERY": 1}


def recipe(framework, hosts="-H n1,n2"):
    """The framework's shell command, with HOSTS in place of its host list."""
    command = re.search(f"^## {framework}\n\n```sh\n(.*?)\n```", (ROOT / "docs/python.md").read_text(), re.M | re.S)[1]
    return command.replace("-H n1,n2", hosts)


def environment(framework):
    # Even with its statistics off, Ray asks each cloud's metadata service where it runs, unless this file says so.
    (STATE / "home/ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    prefix = CONDA / {"Accelerate": "lightning"}.get(framework, framework.lower())
    return {"PATH": f"{prefix}/bin:{BUILD}:{ENV['PATH']}", **OFFLINE}


def results(output):
    return sorted(re.findall(r"^(?:process \d|rank \d|tasks ran).*", output, re.M))


def remove_own_files():
    """Removes what the frameworks keep in /tmp on purpose."""
    for host in ("n1", "n2"):
        for name in ("ray", "dask-scratch-space"):
            shutil.rmtree(file_on(host, f"/tmp/{name}"), ignore_errors=True)
