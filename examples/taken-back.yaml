# The owner of a desktop wants it back. One job has room to migrate, and the other is suspended.
hosts:
  - { name: desk, cpu: 4, memory: 8GiB, takenBack: { within: 5m } }
  - { name: server, cpu: 2, memory: 4GiB }
vms:
  - { name: render-1, job: render, vcpus: 2, memory: 2GiB, host: desk }
  - { name: stats-1, job: stats, vcpus: 2, memory: 1GiB, host: desk }
