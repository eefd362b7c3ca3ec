# A ring of six VMs starts beside a service whose traffic was measured.
#   npx vmshift plan examples/traffic.yaml
hosts:
  - { name: a1, cpu: 4, memory: 16GiB, labels: { rack: a } }
  - { name: a2, cpu: 4, memory: 16GiB, labels: { rack: a } }
  - { name: b1, cpu: 4, memory: 16GiB, labels: { rack: b } }
  - { name: b2, cpu: 4, memory: 16GiB, labels: { rack: b } }
network: { host: 1Gbit/s, rack: 10Gbit/s }
vms:
  - { name: web, vcpus: 1, memory: 2GiB, host: b1 }
  - { name: cache, vcpus: 1, memory: 4GiB, host: a2 }
  - { name: db, vcpus: 2, memory: 12GiB, host: a1 }
  - { name: mpi-1, job: mpi, vcpus: 1, memory: 2GiB }
  - { name: mpi-2, job: mpi, vcpus: 1, memory: 2GiB }
  - { name: mpi-3, job: mpi, vcpus: 1, memory: 2GiB }
  - { name: mpi-4, job: mpi, vcpus: 1, memory: 2GiB }
  - { name: mpi-5, job: mpi, vcpus: 1, memory: 2GiB }
  - { name: mpi-6, job: mpi, vcpus: 1, memory: 2GiB }
jobs:
  - { name: mpi, want: running, traffic: ring }
rules:
  - traffic: { matrix: traffic.csv, unit: Mbit/s }
