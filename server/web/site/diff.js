// How a report's two sides differ: in their files, and in their toolchains.
import { card, h, table } from "./dom.js";
import * as format from "./format.js";
import { partTable } from "./provenance.js";

const fileOf = (file) => (file && file.hash ? format.size(file.size) : h("em", "absent"));

// Marks the words of `line` that are not at the same position in `other`.
function marked(line, other) {
  const theirs = other.split(/(\s+)/);
  return line
    .split(/(\s+)/)
    .map((word, i) => (word === theirs[i] || !word.trim() ? word : h("mark", word)));
}

function sideBySide(place) {
  const length = Math.max(place.left_lines.length, place.right_lines.length);
  const row = (_, i) => {
    const [left = "", right = ""] = [place.left_lines[i], place.right_lines[i]];
    if (left === right) return [h("code", left), h("code", right)];
    return [h("code.left", marked(left, right)), h("code.right", marked(right, left))];
  };
  return h("div.lines", Array.from({ length }, row));
}

function placeView(place, open) {
  const title = [h("strong", place.arch), ` ${place.kind} `, h("code", place.name)];
  const files = h("div.files", h("span", fileOf(place.left)), h("span", fileOf(place.right)));
  return h("details.place", { open }, h("summary", title), files, sideBySide(place));
}

const hasLines = (place) => place.left_lines.length + place.right_lines.length > 0;

// The wrong side is red. That is the left one, unless `reversed` is set.
export function diffCard(diff, names, reversed) {
  const images = diff.places.filter((place) => place.kind === "image");
  const places = diff.places.filter(
    (place) => !place.same && (place.kind !== "image" || hasLines(place)),
  );
  const opened = places.find(hasLines);
  const chip = ({ arch, same }) =>
    format.badge(same ? "same" : "differs", `${arch} ${same ? "same" : "differs"}`);
  return card(
    ["Diff", h("small", `of ${format.fileName(diff.name)}`)],
    h("p.summary", h("strong", diff.summary), images.map(chip)),
    places.length > 0 &&
      h(
        "div.files.names",
        names.map((name) => h("span", name)),
      ),
    h(
      `div.${reversed ? "reversed" : ""}`,
      places.map((place) => placeView(place, place === opened)),
    ),
    diff.places_left_out > 0 &&
      h("p.muted", `and ${format.number(diff.places_left_out)} more places`),
  );
}

export function comparisonCard(parts, names) {
  if (!parts.length) return null;
  if (!parts.some((part) => part.left) || !parts.some((part) => part.right)) {
    const known = parts.map((part) => part.left || part.right);
    return card(["Toolchain", h("small", names[parts[0].left ? 0 : 1])], partTable(known));
  }
  const differing = parts.filter((part) => !part.same).length;
  const cell = (side) => (part) =>
    h(
      `div.part.${part.same ? "" : "unusual"}`,
      part[side] ? [format.hash(part[side].hash), " ", part[side].version] : "absent",
    );
  return card(
    [
      "Toolchain fingerprints",
      h("small", differing ? format.count(differing, "part differs", "parts differ") : "the same"),
    ],
    table(
      parts,
      ["Part", (part) => part.name],
      [names[0], cell("left"), "free"],
      [names[1], cell("right"), "free"],
      ["", (part) => format.badge(part.same ? "same" : "differs")],
    ),
  );
}
