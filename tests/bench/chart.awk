# Draws the rows of results.tsv that compare Cubby with ccache as bars, each row to its own scale.
BEGIN {
    FS = "\t"
    colour["Cubby"] = "#2563eb"
    colour["ccache"] = colour["ccache with Redis"] = "#d97706"
    colour["sccache"] = "#6b7280"
}

$2 in colour && $1 !~ /^hit CPU/ {
    if (!($1 in bars))
        works[++count] = $1
    n = ++bars[$1]
    who[$1, n] = $2
    value[$1, n] = $3
    unit[$1] = $4
    # sccache is often off the scale.
    if ($2 != "sccache" && $3 > most[$1])
        most[$1] = $3
    compared[$1] += $2 ~ /^ccache/
}

END {
    y = 40
    for (i = 1; i <= count; i++) {
        work = works[i]
        if (!compared[work])
            continue
        body = body sprintf("<text x=\"10\" y=\"%d\">%s</text>\n", y + 11, work)
        for (n = 1; n <= bars[work]; n++) {
            width = most[work] > 0 ? 260 * value[work, n] / most[work] : 0
            cut = width > 330
            width = cut ? 330 : width < 1 ? 1 : width
            body = body sprintf("<rect x=\"330\" y=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/>", y, width, colour[who[work, n]])
            body = body sprintf("<text x=\"%d\" y=\"%d\">%s%s %s, %s</text>\n", 336 + width, y + 11, cut ? "&#8230; " : "", value[work, n], unit[work], who[work, n])
            y += 15
        }
        y += 10
    }
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 840 %d\" font-family=\"sans-serif\" font-size=\"12\">\n", y
    printf "<rect width=\"840\" height=\"%d\" fill=\"white\"/>\n", y
    print "<text x=\"10\" y=\"20\" font-weight=\"bold\">Shorter is better. Each group has its own scale.</text>"
    printf "%s</svg>\n", body
}
