customRules: [./licensed.ts]
hosts:
  - { name: n1, cpu: 16, memory: 64GiB, labels: { licence: ledger } }
  - { name: n2, cpu: 16, memory: 64GiB, labels: { licence: ledger } }
  - { name: n3, cpu: 16, memory: 64GiB }
vms:
  - { name: db-1, vcpus: 4, memory: 8GiB, host: n1 }
  - { name: db-2, vcpus: 4, memory: 8GiB, host: n3 }
  - { name: web, vcpus: 2, memory: 4GiB, host: n2 }
rules:
  - licensed-for: { vms: [db-1, db-2], product: ledger, vcpus: 6 }
