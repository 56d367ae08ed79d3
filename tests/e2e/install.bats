#!/usr/bin/env bats
# The product as `cmake --install` and ops/package deliver it, away from the build folder.
load helpers

setup_file() {
  export PREFIX="$BATS_FILE_TMPDIR/my prefix"
  cmake --install "$BIN_DIR/.." --prefix "$PREFIX" >/dev/null
}

setup() {
  cubby_setup
  PATH=$PREFIX/bin:$PATH
}

# works_from FOLDER
works_from() {
  PATH=$1:$PATH
  echo 'int installed;' >a.c
  like_bare miss a.o gcc -c a.c
  like_bare hit a.o gcc -c a.c
  expect_equal "$(readlink "/proc/$(cubby stats --json | jq .daemon.pid)/exe")" "$1/cubbyd"
  start_server --workers 0
  "$1/cubbyctl" status
}

in_bash() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  XDG_DATA_DIRS=$PREFIX/share bash -c '. /usr/share/bash-completion/bash_completion
    _completion_loader "$1"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    $(complete -p "$1" | sed "s/.*-F \([^ ]*\).*/\1/")
    printf "%s\n" "${COMPREPLY[@]}"' bash "$@"
}

in_fish() { XDG_DATA_DIRS=$PREFIX/share fish -c "complete -C '$*'" | cut -f1; }

# zsh completes only on a terminal. This types a line and a tab, and prints the last word.
in_zsh() {
  cat >"$HOME/.zshrc" <<EOF
fpath=("$PREFIX/share/zsh/site-functions" \$fpath)
autoload compinit && compinit -u
finish() { print -r -- \${\${=BUFFER}[-1]} >"$HOME/completed"; exit }
zle -N finish && bindkey '^B' finish
PS1=ready
EOF
  # shellcheck disable=SC2016 # The inner shell expands these.
  TERM=xterm timeout 60 zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell seen "*ready*"
    zpty -wn shell "$1"; zpty -r shell >/dev/null' zsh "$*"$'\t\002' || true
  cat "$HOME/completed" && rm "$HOME/completed"
}

@test "an installed Cubby misses, hits and serves, and its unit names the installed server" {
  works_from "$PREFIX/bin"
  expect_has "ExecStart=\"$PREFIX/bin/cubbyd\" " "$PREFIX/lib/systemd/system/cubbyd.service"
  expect_has "u cubby" "$PREFIX/lib/sysusers.d/cubby.conf"
}

@test "an unpacked .deb misses, hits and serves, and declares what it needs" {
  needs dpkg-shlibdeps
  deb=$(BUILD_DIR=$BIN_DIR/.. "$BATS_TEST_DIRNAME/../../ops/package" .)
  dpkg-deb --raw-extract "$deb" root
  works_from "$PWD/root/usr/bin"
  expect_match "$(dpkg-deb --field "$deb" Depends)" libgrpc
  expect_match "$(dpkg-deb --field "$deb" Recommends)" bubblewrap
  expect_has 'ExecStart="/usr/bin/cubbyd" ' root/usr/lib/systemd/system/cubbyd.service
  expect_has "max_size" "root$(cat root/DEBIAN/conffiles)"
  expect_match "$(mandoc -T ascii root/usr/share/man/man8/cubbyd.8.gz)" "remote compilation server"
  expect_equal "$(PREFIX=$PWD/root/usr in_bash cubby expl)" explain
  [ -e root/usr/share/zsh/vendor-completions/_cubby ]

  # The AppArmor profile is put in force only where it can be parsed.
  profile=root/etc/apparmor.d/cubbyd
  mkdir -p root/etc/apparmor.d/abi
  DPKG_ROOT=$PWD/root root/DEBIAN/postinst configure
  [ ! -L $profile ]
  touch root/etc/apparmor.d/abi/4.0
  DPKG_ROOT=$PWD/root root/DEBIAN/postinst configure
  expect_has userns, "root$(readlink $profile)"
  DPKG_ROOT=$PWD/root root/DEBIAN/postrm remove
  [ ! -L $profile ]
}

@test "the man pages are sound, and hold every word of --help and every setting" {
  words() { tr -s '[:space:]' '\n' | sort -u; }
  for page in man1/cubby.1 man1/cubbyctl.1 man8/cubbyd.8; do
    mandoc -T lint -W warning "$PREFIX/share/man/$page"
    name=$(basename "${page%.*}")
    mandoc -T ascii -O width=1000 "$PREFIX/share/man/$page" | sed 's/.\x08//g' >"$name.txt"
    "$name" --help | sed 's/^usage://; s/^ *or://' | words >wanted
    [ -s wanted ]
    expect_equal "$(words <"$name.txt" | comm -23 wanted -)" ""
  done
  names=$(cubby config --json | jq -r 'keys[]')
  expect_match "$names" max_size
  for name in $names; do
    expect_has "$name, CUBBY_${name^^}" cubby.txt
  done
  expect_has "(default: exact)" cubby.txt
  grep -qx ' *cubbyctl reports --open' cubbyctl.txt # Examples keep their lines.
}

@test "bash, zsh and fish complete commands, options and values" {
  for shell in in_bash in_zsh in_fish; do
    expect_equal "$($shell cubby expl)" explain
    expect_equal "$($shell cubby stats --z)" --zero
    expect_equal "$($shell cubbyctl token rem)" remove
    expect_equal "$($shell cubbyctl token add main-ci --role tr)" trusted
    expect_equal "$($shell cubbyd --dir d --max-si)" --max-size
  done
}

@test "file names are completed for a compiler and for an option's value" {
  touch source.c
  for shell in in_zsh in_fish; do
    expect_equal "$($shell cubby gcc -c s)" source.c
    expect_equal "$($shell cubbyd --config s)" source.c
  done
  expect_equal "$(in_bash cubby gcc -c s)" "" # Which leaves the word to readline.
}

@test "every command and option in --help is completed" {
  for program in cubby cubbyctl cubbyd; do
    { in_bash "$program" "" && in_bash "$program" -; } >offered
    "$program" --help | sed -nE "s/^  ($program )?([a-z-][a-z-]+)( .*)?$/\1\2/p" |
      grep -E "^($program |--)" | sed 's/.* //' | grep -vx nvcc >wanted # An example's compiler.
    [ -s wanted ]
    expect_equal "$(grep -vxFf offered wanted)" ""
  done
}
