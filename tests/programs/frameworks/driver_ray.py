"""Runs a task on each of two hosts."""

import socket

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy


@ray.remote
def host_name():
    return socket.gethostname()


ray.init()
group = ray.util.placement_group([{"CPU": 1}] * 2, strategy="STRICT_SPREAD")
tasks = [host_name.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle)).remote() for bundle in range(2)]
print("tasks ran on", *sorted(ray.get(tasks)))
