name: sweep
vms: { template: small }
checkpoint: 2m
tasks:
  - { rate: '0.1' }
  - { rate: '0.2' }
  - { rate: '0.4' }
