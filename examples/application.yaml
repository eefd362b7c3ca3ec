# A three-tier application, admitted in one plan. Try: vmshift plan examples/application.yaml
hosts:
  - { name: a1, cpu: 4, memory: 8GiB, labels: { site: north, rack: a, disk: ssd } }
  - { name: a2, cpu: 4, memory: 8GiB, labels: { site: north, rack: a, disk: ssd } }
  - { name: b1, cpu: 4, memory: 8GiB, labels: { site: north, rack: b } }
  - { name: c1, cpu: 4, memory: 8GiB, labels: { site: north, rack: c } }
  - { name: d1, cpu: 4, memory: 8GiB, labels: { site: south, rack: d } }
vms:
  - { name: logs, vcpus: 1, memory: 1GiB, host: b1 }
  - { name: db-1, job: shop, vcpus: 2, memory: 4GiB }
  - { name: db-2, job: shop, vcpus: 2, memory: 4GiB }
  - { name: web-1, job: shop, vcpus: 2, memory: 2GiB }
  - { name: web-2, job: shop, vcpus: 2, memory: 2GiB }
  - { name: web-3, job: shop, vcpus: 2, memory: 2GiB }
  - { name: shipper, job: shop, vcpus: 1, memory: 1GiB }
jobs:
  - name: shop
    want: running
    within: site
    groups:
      - { name: db, vms: [db-1, db-2], within: rack, spread: true, hostLabels: { disk: ssd } }
      - name: front
        after: db
        groups:
          # No rack but the databases' has room for all three, so they fall back to the site.
          - { name: web, vms: [web-1, web-2, web-3], within: [rack, site], apart: { from: db, by: rack } }
          - { name: shipping, vms: shipper, beside: logs }
