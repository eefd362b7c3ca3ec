# Three libvirt hosts with disks on NFS. Only `hosts`, with a name and a URI each, is required.
hosts:
  - { name: h1, uri: 'qemu+ssh://h1.example/system', labels: { rack: a } }
  - { name: h2, uri: 'qemu+ssh://h2.example/system', labels: { rack: a } }
  - name: h3
    uri: qemu+ssh://h3.example/system
    labels: { rack: b }
    memory: 96GiB
    power:
      ipmi: { address: h3-bmc.example, user: admin, passwordFile: ipmi.secret }
reserve: { cpu: 1, memory: 4GiB }
libvirt:
  sharedStorage: [/srv/vms]
  stores: [{ name: nfs, directory: /srv/vms/images, capacity: 500GiB }]
vms:
  - { name: licence-server, migratable: false, pinnedBy: its licence }
rules:
  - spread: [db-1, db-2]
