#!/bin/busybox sh
# shellcheck shell=sh
# The first process of the emulated machine. It prints each compile's outcome and its object's tag.
/bin/busybox mkdir -p /tools /proc /dev /tmp
/bin/busybox --install -s /tools
export PATH=/tools:/usr/bin HOME=/tmp CUBBY_LOG=/tmp/log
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
cat "$CUBBY_LOG"
poweroff -f
