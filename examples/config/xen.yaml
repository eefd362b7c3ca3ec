# Two Xen hosts, reached with ssh, whose CPU demand comes from Ganglia.
driver: xen
hosts:
  - { name: x1, destination: root@x1.example, migrationAddress: x1-storage.example }
  - { name: x2, destination: root@x2.example, migrationAddress: x2-storage.example }
xen:
  sharedStorage: [/srv/xen, /dev/san]
  stores: [{ name: nfs, directory: /srv/xen/images }]
metrics:
  ganglia: monitor.example:8651
