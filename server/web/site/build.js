// Draws a summary or a comparison that the server has worded. proto/builds/format_html.c makes the
// same elements, for the same style sheet.
import { card, facts, h } from "./dom.js";

function figures({ columns, rows }) {
  const heading = (name) => h("th", { scope: "col" }, name);
  const line = (row) =>
    h(
      row.is_detail ? "tr.detail" : "tr",
      row.cells.map((cell) => h("td", cell)),
    );
  return h(
    "section.card.figures",
    h("table", h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line))),
  );
}

function timelineCard({ duration_us: wholeUs, lanes, lane_px: lanePx, bars, ticks, legend, note }) {
  const share = (us) => `${((100 * us) / wholeUs).toFixed(3)}%`;
  const tick = (one) =>
    h("div.tick", { style: { left: share(one.offset_us) } }, h("span", one.label));
  const call = (bar) => {
    const style = {
      left: share(bar.offset_us),
      width: share(bar.duration_us),
      top: `${bar.lane * lanePx}px`,
      height: `${lanePx - 1}px`,
    };
    return h(`div.call.is-${bar.outcome}`, { style, title: bar.description }, bar.label);
  };
  const key = ({ name, value }) => h("span", h(`i.is-${name}`), value);
  return h(
    "section.card.timeline",
    h("h2", "Timeline"),
    h("div.lanes", { style: { height: `${lanes * lanePx}px` } }, ticks.map(tick), bars.map(call)),
    h("p.legend", legend.map(key), note),
  );
}

export function buildCards(page) {
  return [
    card(null, facts(...page.facts.map(({ name, value }) => [name, value]))),
    page.timeline && timelineCard(page.timeline),
    page.tables.map(figures),
  ];
}
