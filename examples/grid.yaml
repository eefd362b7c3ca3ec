# An elastic application on servers, and an array of checkpointed tasks on desktops that come and go.
hosts:
  - { name: server, count: 3, cpu: 4, memory: 8GiB, labels: { rack: a, kind: server } }
  - name: desk
    count: 6
    cpu: 2
    memory: 2GiB
    labels: { kind: desktop }
    lend: { belowCpu: 0.5, leaveWithin: 10m }
    owner: { away: 4h, busy: 1h }
stores: [{ name: nas }]

jobs:
  - name: shop
    within: rack
    work: 4h
    readyAfter: 1m
    groups:
      - { name: db, signalsReady: true, vms: { vcpus: 2, memory: 2GiB } }
      - { name: web, after: db, apart: { from: db }, vms: { count: 2, vcpus: 1, memory: 1GiB } }
    resizes:
      - { after: 1h, group: web, count: 6 }
      - { after: 3h, group: web, count: 2 }
  - name: task
    count: 24
    vms: { vcpus: 1, memory: 256MiB }
    hostLabels: { kind: desktop }
    work: 2h
    checkpoint: 30m

faults: { hostUptime: 12h, repairTime: 30m }
loop: { interval: 30s, fencing: { after: 2m } }
planner: { solves: 0 }
policy: fcfs
