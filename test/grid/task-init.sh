#!/bin/busybox sh
# A whole guest, which squares its task's parameter. The kernel command line supplies $modules.
/bin/busybox --install -s /bin
mkdir -p /dev /seed
mount -t devtmpfs dev /dev
for module in $(echo "$modules" | tr : ' '); do insmod "/modules/$module.ko"; done
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
mount -t iso9660 -o ro /dev/vdb /seed

field() { sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p" /seed/meta-data; }
# This is the address under which QEMU's user network shows the host's loopback.
url=$(field url | sed s/127.0.0.1/10.0.2.2/)
expr "$(field n)" '*' "$(field n)" >/result 2>&1
report="{\"exitStatus\": $?, \"encoding\": \"base64\", \"result\": \"$(base64 -w0 /result)\"}"
until wget -q -O - --header "Authorization: Bearer $(field token)" --header 'Content-Type: application/json' \
  --post-data "$report" "$url/api/v1/jobs/$(field job)/result"; do sleep 1; done
poweroff -f
