# muster --keygen job.key && docker compose up
x-node: &node
  image: ${IMAGE:-my-solver}
  command: [--join, "node0:7000", --nodes, "3", --ppn, "2", --key, /run/secrets/key, /solver]
  shm_size: 1g
  secrets: [key]

services:
  node0: *node
  node1: *node
  node2: *node

secrets:
  key:
    file: ./job.key
