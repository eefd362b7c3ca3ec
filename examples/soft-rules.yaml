# Three replicas would rather be apart, but n3 is being drained. The cache would rather be beside the web server.
hosts:
  - { name: n1, cpu: 16, memory: 64GiB }
  - { name: n2, cpu: 16, memory: 64GiB }
  - { name: n3, cpu: 16, memory: 64GiB }
vms:
  - { name: db-1, vcpus: 4, memory: 8GiB, host: n1 }
  - { name: db-2, vcpus: 4, memory: 8GiB, host: n2 }
  - { name: db-3, vcpus: 4, memory: 8GiB, host: n3 }
  - { name: web, vcpus: 2, memory: 4GiB, host: n1 }
  - { name: cache, vcpus: 1, memory: 2GiB, host: n2 }
rules:
  - spread: { vms: [db-1, db-2, db-3], soft: true }
  - gather: { vms: [web, cache], soft: 300 }
  - drain: n3
