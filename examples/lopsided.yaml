# Nothing is broken, but h1 does most of the work and h3 is new.
#   vmshift plan examples/lopsided.yaml --objective balance --max-moves 3
hosts:
  - { name: h1, cpu: 16, memory: 64GiB }
  - { name: h2, cpu: 16, memory: 64GiB }
  - { name: h3, cpu: 16, memory: 64GiB }
vms:
  - { name: db-1, host: h1, vcpus: 4, cpu: 3, memory: 16GiB }
  - { name: db-2, host: h2, vcpus: 4, cpu: 3, memory: 16GiB }
  - { name: web-1, host: h1, vcpus: 2, cpu: 2, memory: 4GiB }
  - { name: web-2, host: h1, vcpus: 2, cpu: 2, memory: 4GiB }
  - { name: build, host: h1, vcpus: 4, cpu: 4, memory: 8GiB }
  - { name: cache, host: h1, vcpus: 2, cpu: 1, memory: 16GiB }
  - { name: mail, host: h2, vcpus: 2, cpu: 0.5, memory: 4GiB }
rules:
  - spread: [db-1, db-2]
