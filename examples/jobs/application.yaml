name: shop
groups:
  - { name: db, template: large, count: 2, within: rack, spread: true, signalsReady: true }
  - { name: web, template: small, count: 3, min: 1, max: 8, after: db, apart: { from: db, by: rack } }
