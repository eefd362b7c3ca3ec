# n1 cannot be drained: one host holds the other replica, and one is too small. vmshift says so, with exit status 3.
# With --best-effort it also moves what it can.
hosts:
  - { name: n1, cpu: 8, memory: 32GiB }
  - { name: n2, cpu: 8, memory: 32GiB }
  - { name: n3, cpu: 8, memory: 8GiB }
vms:
  - { name: db-1, vcpus: 4, memory: 16GiB, host: n1 }
  - { name: db-2, vcpus: 4, memory: 16GiB, host: n2 }
  - { name: web, vcpus: 2, memory: 2GiB, host: n1 }
rules:
  - spread: [db-1, db-2]
  - drain: n1
