# shellcheck shell=bash
# Samples are made in a sandbox, so that they hold no name or path of the machine that made them.
here=$(realpath "$(dirname "$0")")
programs=$(realpath "${BIN_DIR:-$here/../../build/bin}")
binds=() # Further options of bwrap.

# run_inside [ARGUMENT...] runs the calling script again, with --inside as its first argument.
run_inside() {
  local folder
  for folder in /usr /bin /lib /lib64 /etc/alternatives /etc/ld.so.cache; do
    binds+=(--ro-bind-try "$folder" "$folder")
  done
  bwrap --unshare-all --unshare-user --die-with-parent --hostname builder --clearenv \
    --setenv PATH /opt/cubby:/usr/bin "${binds[@]}" --ro-bind "$programs" /opt/cubby \
    --ro-bind "$here/${0##*/}" /opt/make --proc /proc --dev /dev --dir /tmp --dir /team --dir /project \
    --chdir /project /opt/make --inside "$@"
}
