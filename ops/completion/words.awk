# Reads a program's --help, and prints the words that may follow those given as arguments.

function offer(word, description) {
  if (substr(word, 1, length(partial)) == partial && !offered[word]++)
    print word "\t" description
}

# A usage is its command words, then options and placeholders.
function add_usage(text) {
  usages++
  summary[usages] = match(text, /   */) ? substr(text, RSTART + RLENGTH) : ""
  usage[usages] = RSTART ? substr(text, 1, RSTART - 1) : text
}

# Finds the values of a placeholder in a sentence such as "ROLE is reader, trusted or admin."
function offer_values(placeholder, text,    values, i, n) {
  if (!match(text, placeholder " is [a-z, ]* or [a-z]*"))
    return
  n = split(substr(text, RSTART, RLENGTH), values, /,? /)
  for (i = 3; i <= n; i++)
    if (values[i] != "or")
      offer(values[i], "")
}

function follow(u,    words, n, i, first, sentence) {
  gsub(/[][|,]|\.\.\./, " ", usage[u])
  n = split(usage[u], words, " ")
  sentence = summary[u]
  sub(/\.( .*)?$/, "", sentence)
  for (first = 1; first <= n && words[first] ~ /^[a-z]/; first++) {
    if (first > count)
      return offer(words[first], words[first + 1] ~ /^[a-z]/ ? "" : sentence)
    if (words[first] != typed[first])
      return
  }
  if (first == 1 && typed[1] in is_command)
    return
  if (words[first] == "COMPILER") {
    if (first > count)
      for (i = split(compilers, words, " "); i; i--)
        offer(words[i], "compiler")
    if (first <= count || first == 1)
      return
  }
  # cubby takes it only before the arguments.
  if (first > 1 && common != "" && (first > count || program != "cubby"))
    options[common] = ""
  for (i = first; i <= n; i++) {
    if (words[i] !~ /^--[a-z]/)
      continue
    if (words[i] == last && words[i + 1] ~ /^[A-Z]/) {
      wants_value = words[i + 1]
      value_text = summary[u]
    }
    options[words[i]] = first == 1 ? summary[u] : ""
  }
}

BEGIN {
  partial = ARGV[ARGC - 1]
  last = ARGC > 2 ? ARGV[ARGC - 2] : ""
  for (i = 1; i < ARGC - 1; i++) {
    passed_on = passed_on || ARGV[i] == "--"
    if (ARGV[i] != "--json")
      typed[++count] = ARGV[i]
  }
  ARGC = 1
}

/^Each command takes --json/ { common = "--json" }
/^All but .* take --json/ && !index($0, "'" typed[1] "'") { common = "--json" }
/[Ee]xamples?:$/ { in_examples = 1; next }
/^[^ ]/ { in_examples = open = 0 }
{ sub(/^(usage:|   or:|      ) (cubby[a-z]* )/, "  " program " ") }
in_examples { next }
/^  --/ { add_usage(substr($0, 3)); open = 1; next }
$1 == program && /^  [^ ]/ {
  add_usage(substr($0, length(program) + 4))
  if ($2 ~ /^[a-z]+$/)
    is_command[$2] = open = 1
  next
}
open && /^    *[[-]/ && summary[usages] == "" { usage[usages] = usage[usages] " " $0; next }
open && /^    */ { sub(/^ */, summary[usages] == "" ? "" : " "); summary[usages] = summary[usages] $0; next }
{ open = 0 }

END {
  if (passed_on)
    exit
  for (u = 1; u <= usages; u++)
    follow(u)
  if (!count) {
    options["--help"]
    options["--version"]
  }
  if (wants_value != "")
    offer_values(wants_value, value_text)
  else if (partial ~ /^-/)
    for (option in options)
      offer(option, options[option])
}
