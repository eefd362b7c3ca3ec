name: demo
vms: { count: 2, template: small }
wallTime: 1h
