#!/bin/bash
# layers.sh EARLIER LATER COMPILER OPTION... checks that, with one folder's options, a header of an
# earlier folder compiles and one of a later folder is not found, although it exists.
set -euo pipefail
earlier=$1 later=$2
shift 2

[ -f "$(dirname "$0")/../../$later" ]
"$@" -fsyntax-only -x c - <<<"#include <$earlier>"
if output=$(LC_ALL=C "$@" -fsyntax-only -x c - <<<"#include <$later>" 2>&1); then
  echo "an include of $later against the order compiled"
  exit 1
fi
grep -E "$later(: No such file|' file not found)" <<<"$output"
