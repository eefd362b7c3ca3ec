# Twelve jobs whose neighbouring VMs exchange 100 Mbit/s, on four racks of eight gigabit hosts.
#   npx vmshift compare examples/rings-and-grids.yaml --policy fcfs+least-loaded,fcfs --seeds 5
hosts:
  - { name: a, count: 8, cpu: 4, memory: 16GiB, labels: { rack: a } }
  - { name: b, count: 8, cpu: 4, memory: 16GiB, labels: { rack: b } }
  - { name: c, count: 8, cpu: 4, memory: 16GiB, labels: { rack: c } }
  - { name: d, count: 8, cpu: 4, memory: 16GiB, labels: { rack: d } }
network: { host: 1Gbit/s, rack: 1Gbit/s }
jobs:
  - { name: ring, count: 6, every: 5m, vms: { count: 16, vcpus: 1, memory: 2GiB }, work: 20m, traffic: ring }
  - {
      name: grid,
      count: 6,
      submit: 150s,
      every: 5m,
      vms: { count: 16, vcpus: 1, memory: 2GiB },
      work: 20m,
      traffic: grid,
    }
physics: { taskJitter: 0.2 }
