# Turns a program's --help into roff. Lines at the margin are prose. An indented line is an item if
# a description stands beside it or further indented below it, and otherwise an example.

function indent(text) {
  return match(text, /[^ ]/) - 1
}

function enter(next_kind) {
  if (kind == "example" && next_kind != kind)
    print ".EE\n.RE"
  if (next_kind == "item")
    print ".TP"
  else if (next_kind != kind && next_kind != "" && started)
    print ".PP"
  if (next_kind == "example" && next_kind != kind)
    print ".RS\n.EX"
  started = started || next_kind != ""
  kind = next_kind
}

function trimmed(text) {
  sub(/^ */, "", text)
  return text
}

{ line[NR] = $0 }

END {
  for (i = 1; i <= NR; i++) {
    text = trimmed(line[i])
    if (text == "") {
      enter("")
    } else if (i == 1 && text ~ /^usage: /) {
      enter("prose")
      print "\\fB" roff(substr(text, 8)) "\\fP"
      while (indent(line[i + 1]) > 0)
        print ".br\n\\fB" roff(substr(line[++i], 8)) "\\fP"
      print ".SH DESCRIPTION"
      started = 0
      kind = ""
    } else if (indent(line[i]) == 0) {
      enter("prose")
      print roff(text)
    } else if (match(text, /   */) || indent(line[i + 1]) > indent(line[i]) || kind == "item") {
      beside = match(text, /   */) ? substr(text, RSTART + RLENGTH) : ""
      term = RSTART ? substr(text, 1, RSTART - 1) : text
      while (beside == "" && indent(line[i + 1]) > 6 && trimmed(line[i + 1]) ~ /^[[-]/)
        term = term " " trimmed(line[++i])
      enter("item")
      print "\\fB" roff(term) "\\fP"
      if (beside != "")
        print roff(beside)
      while (indent(line[i + 1]) > 2)
        print roff(trimmed(line[++i]))
    } else {
      enter("example")
      print roff(text)
    }
  }
  enter("")
}
