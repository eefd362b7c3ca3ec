# Two VMs must trade places and neither host has room for both, so one of them goes through the spare host.
hosts:
  - { name: n1, cpu: 4, memory: 8GiB }
  - { name: n2, cpu: 4, memory: 8GiB }
  - { name: spare, cpu: 4, memory: 6GiB }
vms:
  - { name: a, vcpus: 2, memory: 6GiB, host: n1 }
  - { name: b, vcpus: 2, memory: 4GiB, host: n2 }
  - { name: agent, vcpus: 1, memory: 1GiB, host: spare, migratable: false }
rules:
  - maxVms: { hosts: [spare], count: 1, continuous: false }
  - ban: { vms: [a], hosts: [n1] }
  - ban: { vms: [b], hosts: [n2] }
