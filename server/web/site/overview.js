// How the cache serves the fleet.
import { call } from "./api.js";
import { bars, columns, roundUp } from "./charts.js";
import { card, empty, h } from "./dom.js";
import { partsCard, rangeChoice, rangeMs, runnersCard, runnersLink } from "./fleet.js";
import * as format from "./format.js";
import { address, link } from "./place.js";

const AGAIN_MS = 15e3;

function valueOf(counts, name) {
  const found = counts.find((count) => count.name === name);
  return found ? found.value : 0;
}

const compilesOf = (counts) =>
  ["hit", "partial", "miss"].reduce((sum, name) => sum + valueOf(counts, `calls.${name}`), 0);
const shareOf = (counts, name) => valueOf(counts, `calls.${name}`) / (compilesOf(counts) || 1);
const mostOf = (items, value) => Math.max(0, ...items.map(value));

function tile(name, value, detail, tone = "") {
  return h(
    `div.card.tile.${tone}`,
    h("span.muted", name),
    h("strong", value),
    h("span.muted", detail),
  );
}

function tiles(overview) {
  const { totals, slots } = overview;
  const compiles = compilesOf(totals);
  const audits = (name) => valueOf(totals, `audit.${name}`);
  const refuted = audits("differs") + audits("other_key");
  return h(
    "div.tiles",
    tile(
      "Hit rate",
      compiles ? format.percent(shareOf(totals, "hit")) : "–",
      runnersLink({}, `of ${format.count(compiles, "compile", "compiles")}`),
    ),
    tile("Time saved", format.duration(valueOf(totals, "time.saved_ms")), "of compiling"),
    tile(
      "Open reports",
      link("reports", { state: "open" }, format.number(overview.open_reports)),
      link(
        "entries",
        { state: "quarantined" },
        `${format.entries(overview.quarantined)} quarantined`,
      ),
      overview.open_reports ? "alarm" : "",
    ),
    tile(
      "Audits confirmed",
      `${format.number(audits("confirmed"))} of ${format.number(audits("confirmed") + refuted + audits("inconclusive"))}`,
      [
        link("reports", {}, `${format.number(refuted)} refuted`),
        `, ${format.number(overview.audits_waiting)} waiting`,
      ],
    ),
    tile(
      "Workers busy",
      slots ? `${overview.running} of ${slots}` : "–",
      slots
        ? `${format.number(overview.queued)} queued for ${overview.runs_actions_on}`
        : "this server has none",
    ),
    tile("Store", format.size(overview.size), `of ${format.size(overview.max_size)}`),
  );
}

function hitChart(buckets) {
  return columns(buckets, {
    series: [
      ["hits", (bucket) => shareOf(bucket.counts, "hit")],
      ["misses that reused some steps", (bucket) => shareOf(bucket.counts, "partial")],
      ["other misses", (bucket) => shareOf(bucket.counts, "miss")],
    ],
    top: 1,
    label: (share) => `${share * 100}%`,
    describe: ({ counts }) =>
      compilesOf(counts)
        ? `${format.percent(shareOf(counts, "hit"))} of ${format.count(compilesOf(counts), "compile", "compiles")}`
        : "no compiles",
  });
}

function savedChart(buckets) {
  const saved = (bucket) => valueOf(bucket.counts, "time.saved_ms");
  const most = mostOf(buckets, saved);
  const [unit, name] = format.durationUnit(most);
  return columns(buckets, {
    series: [["compile time saved", saved]],
    top: roundUp(most, unit),
    label: (ms) => `${format.number(ms / unit)} ${name}`,
    describe: (bucket) => `${format.duration(saved(bucket))} saved`,
  });
}

function loadChart(buckets) {
  const running = (bucket) => valueOf(bucket.counts, "load.running");
  const queued = (bucket) => valueOf(bucket.counts, "load.queued");
  return columns(buckets, {
    series: [
      ["most running", running],
      ["most queued", queued],
    ],
    top: roundUp(mostOf(buckets, (bucket) => running(bucket) + queued(bucket))),
    label: format.number,
    describe: (bucket) => `up to ${running(bucket)} running and ${queued(bucket)} queued`,
  });
}

function reasons(totals) {
  const causes = totals
    .filter((count) => count.name.startsWith("cause.") && count.value)
    .map((count) => [count.name.slice("cause.".length), count.value]);
  const most = mostOf(causes, (cause) => cause[1]);
  const group = (bypass) =>
    causes
      .filter(([name]) => format.isBypass(name) === bypass)
      .map(([name, value]) => [format.cause(name), value, address("builds", { cause: name })]);
  return [
    group(false).length ? bars(group(false), most) : empty("No misses in this period."),
    group(true).length > 0 && [
      h("h3", "Passed through, without the cache"),
      bars(group(true), most),
    ],
  ];
}

export async function overviewPage() {
  const overview = await call("Overview", { range_ms: rangeMs() });
  const each = h("small", `per ${format.duration(overview.bucket_ms)}, UTC`);
  const chart = (title, figure) => card([title, each.cloneNode(true)], figure);
  const content = [
    h("div.heading", h("h1", "Overview"), rangeChoice()),
    tiles(overview),
    h(
      "div.pair",
      chart("Hit rate", hitChart(overview.buckets)),
      chart("Time saved", savedChart(overview.buckets)),
      card("Why compiles missed", reasons(overview.totals)),
      chart("Queue and workers", loadChart(overview.buckets)),
    ),
    runnersCard(overview),
    partsCard(overview),
  ];
  return { title: "Overview", content, againMs: AGAIN_MS };
}
