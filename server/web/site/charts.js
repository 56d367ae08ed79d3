// Charts, drawn with boxes so that they follow the page's width and their text keeps its size.
import { empty, fill, h } from "./dom.js";
import { number, time } from "./format.js";

const DAY_MS = 86400e3;
const X_LABELS = 4;

// The least of 2, 4, 6, 8, 10, 20, … units that holds `most`. Its half is whole too.
export function roundUp(most, unit = 1) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / unit || 1)));
  return [2, 4, 6, 8, 10].find((step) => step * power * unit >= most) * power * unit;
}

function timeAxis(buckets) {
  const span = buckets[buckets.length - 1].time_ms - buckets[0].time_ms;
  const label = (ms) => (span > 2 * DAY_MS ? time(ms).slice(5, 10) : time(ms).slice(11, 16));
  const indexes = Array.from({ length: X_LABELS }, (_, i) =>
    Math.floor(((i + 0.5) * buckets.length) / X_LABELS),
  );
  const tick = (index) =>
    h(
      "span",
      { style: { left: `${(100 * index) / buckets.length}%` } },
      label(buckets[index].time_ms),
    );
  return h("div.x-axis", indexes.map(tick));
}

// Stacked columns over time. Each of `series` is a name and a function from a bucket to its value.
// `top` is the value at the upper edge, `label` writes a value, and `describe` a bucket.
export function columns(buckets, { series, top, label, describe }) {
  if (!buckets.length) return empty("Nothing in this period.");
  const legend = series.map(([name], i) => h("span.key", h(`i.series-${i}`), name));
  const caption = h("figcaption", legend);
  const column = (bucket) => {
    const text = `${time(bucket.time_ms).slice(5, 16)}: ${describe(bucket)}`;
    const piece = ([, value], i) =>
      value(bucket) > 0 &&
      h(`i.series-${i}`, { style: { height: `${(100 * value(bucket)) / top}%` } });
    return h(
      "div.column",
      { role: "img", ariaLabel: text, onmouseenter: () => fill(caption, text) },
      series.map(piece),
    );
  };
  return h(
    "figure.chart",
    h(
      "div.y-axis",
      [top, top / 2, 0].map((value) => h("span", label(value))),
    ),
    h("div.plot", { onmouseleave: () => fill(caption, legend) }, buckets.map(column)),
    timeAxis(buckets),
    caption,
  );
}

// Each item has a name, a count, and where that links to. `most` fills the width.
export function bars(items, most) {
  const row = ([name, value, href]) => [
    h("span", name),
    h("span.track", h("i.series-0", { style: { width: `${(100 * value) / most}%` } })),
    h("a.number", { href }, number(value)),
  ];
  return h("div.bars", [...items].sort((left, right) => right[1] - left[1]).map(row));
}
