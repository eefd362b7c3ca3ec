# Eight jobs of nine VMs, submitted together to eleven small hosts.
# A VM needs a whole CPU only while its task computes, so reserving one for each VM wastes most of the cluster.
hosts:
  - { name: n, count: 11, cpu: 2, memory: 3584MiB }

x-small: &small { count: 9, vcpus: 1, memory: 512MiB }
x-medium: &medium { count: 9, vcpus: 1, memory: 1GiB }
x-mixed: &mixed
  - { count: 2, vcpus: 1, memory: 2GiB }
  - { count: 7, vcpus: 1, memory: 512MiB }

jobs:
  - { name: chain-a, vms: *small, work: { graph: chain, task: 2m }, estimate: 20m }
  - { name: pipeline-a, vms: *medium, work: { graph: pipeline, task: 3m }, estimate: 20m }
  - { name: layers-a, vms: *small, work: { graph: layers, task: 4m }, estimate: 15m }
  - { name: batch-a, vms: *small, work: { graph: independent, task: 6m }, estimate: 10m }
  - { name: chain-b, vms: *mixed, work: { graph: chain, task: 90s }, estimate: 15m }
  - { name: pipeline-b, vms: *small, work: { graph: pipeline, task: 2m }, estimate: 15m }
  - { name: layers-b, vms: *medium, work: { graph: layers, task: 3m }, estimate: 10m }
  - { name: batch-b, vms: *small, work: { graph: independent, task: 8m }, estimate: 10m }

physics:
  monitoringLag: 10s
  planningTime: 2s

# The MiniZinc models take a second or so for a plan. After the first few, local search plans alone.
planner: { solves: 2, solvedPlans: 4 }
