# Demand has risen on n1, and the two database replicas share it. Try: vmshift plan examples/overload.yaml
hosts:
  - { name: n1, cpu: 8, memory: 32GiB }
  - { name: n2, cpu: 8, memory: 32GiB }
  - { name: n3, cpu: 4, memory: 16GiB }
vms:
  - { name: db-1, vcpus: 4, memory: 8GiB, host: n1 }
  - { name: db-2, vcpus: 4, memory: 8GiB, host: n1 }
  - { name: cache, vcpus: 2, cpu: 1.5, memory: 4GiB, host: n1 }
  - { name: web-1, vcpus: 2, memory: 2GiB, host: n2 }
  - { name: web-2, vcpus: 4, cpu: 3, memory: 4GiB, host: n2 }
  - { name: mail, vcpus: 2, cpu: 1, memory: 2GiB, host: n3 }
rules:
  - spread: [db-1, db-2]
