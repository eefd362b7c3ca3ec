# h1 dies after five minutes. The others have room for two of its three protected VMs until it is back.
#   npx vmshift simulate examples/high-availability.yaml
hosts:
  - { name: h, count: 3, cpu: 16, memory: 32GiB }
vms:
  - { name: db-1, vcpus: 4, memory: 12GiB, host: h1, labels: { tier: db } }
  - { name: db-2, vcpus: 4, memory: 12GiB, host: h2, labels: { tier: db } }
  - { name: web, vcpus: 2, memory: 8GiB, host: h1, ha: { priority: 5 } }
  - { name: wiki, vcpus: 2, memory: 8GiB, host: h1, ha: true }
  - { name: build, vcpus: 4, memory: 12GiB, host: h2 }
  - { name: mail, vcpus: 4, memory: 16GiB, host: h3 }
ha:
  - { vms: { labels: { tier: db } }, priority: 10 }
rules:
  - spread: [db-1, db-2]
loop:
  fencing: { after: 1m }
faults:
  outages:
    - { host: h1, at: 5m, for: 20m, crash: true }
policy: repair
duration: 30m
