# A context switch: one job goes to sleep, so that another can resume and a third can start.
hosts:
  - { name: n1, cpu: 4, memory: 8GiB, labels: { rack: a } }
  - { name: n2, cpu: 4, memory: 8GiB, labels: { rack: a } }
  - { name: n3, cpu: 4, memory: 8GiB, labels: { rack: b } }
vms:
  - { name: batch-1, job: batch, vcpus: 4, memory: 2GiB, host: n1 }
  - { name: batch-2, job: batch, vcpus: 4, memory: 2GiB, host: n2 }
  - { name: render-1, job: render, vcpus: 2, memory: 1GiB, state: sleeping, host: n1 }
  - { name: render-2, job: render, vcpus: 2, memory: 1GiB, state: sleeping, host: n3 }
  - { name: stats-1, job: stats, vcpus: 2, memory: 1GiB }
  - { name: stats-2, job: stats, vcpus: 2, memory: 1GiB }
jobs:
  - { name: batch, want: sleeping }
  - { name: render, want: running }
  - { name: stats, want: running, within: rack, after: [render] }
