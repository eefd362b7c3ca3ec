name: sweep
vms: { template: small }
checkpoint: 30m
tasks:
  - { rate: '0.1' }
  - { rate: '0.2' }
  - { rate: '0.4' }
