#!/bin/sh
# A hypervisor made of files, for the SSH driver's commands to drive. Usage: hypervisor.sh ROOT VERB HOST VM [OTHER-HOST]
# A VM is the file ROOT/HOST/VM: its state on one line, then the rest of its JSON. Files in ROOT inject faults.
cd "$1" || exit
verb=$2 host=$3 vm=$4 other=$5
become() { sed -i "1s/.*/$1/" "./$host/$vm"; }
[ -e "$host.down" ] && echo "$host is down" >&2 && exit 1
if [ "$verb" = observe ]; then
  # One lock makes each reading see a move either before or after.
  exec 9<.; flock -s 9
  printf '{"cores":4,"memoryMiB":8192,"vms":['
  for file in "$host"/*; do
    [ -f "$file" ] || continue
    { read -r state; read -r rest; } <"$file"
    printf '%s{"state":"%s",%s' "$comma" "$state" "${rest#?}"
    comma=,
  done
  echo ']}'
  exit
fi
printf '%s\n' "$verb $vm $host${other:+ $other}" >>log
while [ -e hold ]; do sleep 0.05; done
[ -e "$other.refuses" ] && echo "error: $other refuses the guest" >&2 && exit 1
exec 9<.; flock 9
case $verb in
start) [ -e "./$host/$vm" ] || mv ./*/"$vm" "./$host/"; become running ;;
stop | discard) become waiting ;;
pause) become paused ;;
unpause) become running ;;
suspend) become sleeping ;;
resume) [ "$other" = "$host" ] || mv "./$other/$vm" "./$host/"; become paused ;;
migrate | copyStorage) mv "./$host/$vm" "./$other/" ;;
esac
