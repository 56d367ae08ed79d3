#!/bin/busybox sh
# shellcheck shell=sh
# The first process of the emulated machine. It prints each compile's outcome and its object's tag.

# bubblewrap cannot leave the kernel's first root, so that is mounted once more.
if [ ! -e /moved ]; then
  /bin/busybox mkdir /moved
  /bin/busybox mount --bind / /moved
  cd /moved || exit
  /bin/busybox mount --move . /
  exec /bin/busybox chroot . /init
fi

/bin/busybox mkdir -p /tools /proc /dev /tmp
/bin/busybox --install -s /tools
export PATH=/tools:/usr/bin:/opt/bin HOME=/tmp CUBBY_LOG=/tmp/log
mount -t proc proc /proc
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts pts /dev/pts

compile() {
  rm -f a.o
  cubby gcc -Inear -Ifar -c a.c
  echo "$CUBBY_OBSERVE: $(tail -n 1 "$CUBBY_LOG" | cut -d '"' -f 4) $(strings a.o | sed -n 's/^tag_//p')"
}

for method in seccomp ptrace; do
  export CUBBY_OBSERVE=$method CUBBY_DIR=/tmp/$method/store
  mkdir -p /tmp/$method/near /tmp/$method/far
  cd /tmp/$method || break
  echo "$method: $(cubby doctor | awk '$2 == "observation" { print $3 }')"
  printf '#include <tag.h>\nconst char tag[] = TAG;\n' >a.c
  for change in far:one far:two near:three; do
    echo "#define TAG \"tag_${change#*:}\"" >"${change%:*}/tag.h"
    compile
    compile
  done
  cubby stop
done
unset CUBBY_OBSERVE

echo 'int library;' >a.c
cubby stats >/dev/null # Otherwise strace would wait for the daemon.
strace -f -qq -v -e trace=execve -o calls cubby gcc -c a.c
echo "library: $(grep -c 'execve("[^"]*/cc1"' calls) runs of cc1," \
  "$(grep -c 'execve("[^"]*/cc1".*LD_PRELOAD=' calls) with the library"

ip link set lo up
cubbyd --dir /tmp/server --listen 127.0.0.1:9092 --workers 1 --audit-share 0 &
export CUBBY_REMOTE=127.0.0.1:9092 CUBBY_REMOTE_TIMEOUT=300 CUBBY_FETCH_GRACE=300 CUBBY_STOP_TIMEOUT=1h CUBBY_EXEC=remote
until cubbyctl status >/dev/null 2>&1; do
  kill -0 $! || break
  sleep 1
done
echo 'int remote;' >a.c
for CUBBY_DIR in /tmp/first /tmp/second; do
  cubby gcc -c a.c
  echo "worker: $(tail -n 1 "$CUBBY_LOG" | grep -o '"outcome":"[a-z]*' | cut -d '"' -f 4 | xargs)"
  cubby stop
done
cat "$CUBBY_LOG"
poweroff -f
