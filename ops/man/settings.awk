# Turns the output of `cubby config`, followed by that of `cubby config --json`, into a roff list.

/^[a-z_]+ *= / {
  value = $0
  sub(/^[^=]*= */, "", value)
  sub(/ *# default$/, "", value)
  defaults[$1] = value
}

/^  "/ {
  split($0, quoted, "\"")
  name = quoted[2]
}

/^    "help": / {
  sub(/^ *"help": "/, "")
  sub(/",?$/, "")
  print ".TP\n\\fB" name "\\fP, \\fBCUBBY_" toupper(name) "\\fP\n" roff($0)
  if (defaults[name] != "" && !/default/)
    print "(default: " roff(defaults[name]) ")"
}
