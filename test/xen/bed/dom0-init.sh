#!/bin/busybox sh
# The kernel command line supplies $name, $address and $modules.
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin:/usr/sbin
mkdir -p /proc /sys /dev /tmp /run/sshd /run/xenstored /run/xen /run/lock /var/lib/xen /var/lib/xenstored \
  /var/log/xen/console /etc/xen/auto
ln -s /run /var/run
ln -s /run/lock /var/lock
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts devpts /dev/pts
for module in $(echo "$modules" | tr : ' '); do insmod "/modules/$module.ko"; done
mount -t xenfs xenfs /proc/xen
hostname "$name"
ifconfig lo up
ifconfig eth0 10.0.2.15 netmask 255.255.255.0 up
ifconfig eth1 "$address" netmask 255.255.255.0 mtu 9000 up 2>/dev/null
xenstored --pid-file /run/xenstored.pid
xen-init-dom0
xenconsoled --log=guest --log-dir=/var/log/xen/console
/usr/sbin/sshd -E /var/log/sshd.log
echo 'dom0 is ready'
while :; do sleep 3600; done
