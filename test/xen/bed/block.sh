#!/bin/sh
# Attaches a disk file to a guest. Xen's own script needs bash and util-linux.
case $1 in
add)
  device=$(losetup -f)
  losetup "$device" "$(xenstore-read "$XENBUS_PATH/params")"
  xenstore-write "$XENBUS_PATH/node" "$device" "$XENBUS_PATH/physical-device" "$(stat -c %t:%T "$device")" \
    "$XENBUS_PATH/hotplug-status" connected
  ;;
remove) losetup -d "$(xenstore-read "$XENBUS_PATH/node")" ;;
esac
