# A controller for two libvirt hosts. Put the XML of a domain, as "virsh dumpxml" prints it, in small.xml.
hosts:
  - { name: h1, uri: 'qemu+ssh://h1/system' }
  - { name: h2, uri: 'qemu+ssh://h2/system' }
libvirt:
  sharedStorage: [/srv/vms]
  stores: [{ name: nas, directory: /srv/vms/images }]
templates:
  small: { definition: small.xml, baseDisk: /srv/vms/debian.qcow2, vcpus: 2, memory: 2GiB }
policy: [priority, balance]
service:
  mode: recommend
  state: /var/lib/vmshift
