#!/bin/busybox sh
# Counts on the console, and on its disk if it has one. The count shows whether the guest survived.
/bin/busybox mkdir -p /dev /sbin
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
printf '#!/bin/sh\nexec /bin/poweroff -f\n' >/sbin/poweroff
chmod +x /sbin/poweroff
insmod /xen-blkfront.ko
count=0
while :; do
  count=$((count + 1))
  echo "tick $count"
  [ -b /dev/xvda ] && echo "$count" >/dev/xvda
  sleep 2
done
