driver: ./folders.ts
settings: { root: hosts }
hosts:
  - a
  - { name: b, settings: { ram: 32GiB } }
