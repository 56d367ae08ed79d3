// How the cache serves the fleet.
import { call } from "./api.js";
import { bars, columns, roundUp } from "./charts.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { choice, link } from "./place.js";

const HOUR_MS = 3600e3;
const AGAIN_MS = 15e3;
const MAX_USERS = 4;
const RANGES = new Map([
  ["1h", ["Hour", HOUR_MS]],
  ["1d", ["Day", 24 * HOUR_MS]],
  ["7d", ["Week", 7 * 24 * HOUR_MS]],
  ["30d", ["30 days", 30 * 24 * HOUR_MS]],
]);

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
      `of ${format.count(compiles, "compile", "compiles")}`,
    ),
    tile("Time saved", format.duration(valueOf(totals, "time.saved_ms")), "of compiling"),
    tile(
      "Open reports",
      link("reports", { state: "open" }, format.number(overview.open_reports)),
      `${format.count(overview.quarantined, "entry", "entries")} quarantined`,
      overview.open_reports ? "alarm" : "",
    ),
    tile(
      "Audits confirmed",
      `${format.number(audits("confirmed"))} of ${format.number(audits("confirmed") + refuted + audits("inconclusive"))}`,
      `${format.number(refuted)} refuted, ${format.number(overview.audits_waiting)} waiting`,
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
      .map(([name, value]) => [format.cause(name), value]);
  return [
    group(false).length ? bars(group(false), most) : empty("No misses in this period."),
    group(true).length > 0 && [
      h("h3", "Passed through, without the cache"),
      bars(group(true), most),
    ],
  ];
}

// The form of a part that the most compiles had.
function usualHash(toolchains, name) {
  const uses = new Map();
  for (const { parts, compiles } of toolchains) {
    for (const part of parts.filter((each) => each.name === name)) {
      uses.set(part.hash, (uses.get(part.hash) || 0) + compiles);
    }
  }
  return [...uses].sort((left, right) => right[1] - left[1])[0][0];
}

function fleet(toolchains) {
  if (!toolchains.length) return empty("No client has reported a toolchain in this period.");
  const names = [...new Set(toolchains.flatMap(({ parts }) => parts.map((part) => part.name)))];
  const partColumn = (name) => {
    const usual = usualHash(toolchains, name);
    const cell = ({ parts }) => {
      const part = parts.find((each) => each.name === name);
      if (!part) return h("span.muted", "–");
      const digits = link("entries", { part: part.hash }, format.hash(part.hash));
      return h(`div.part.${part.hash === usual ? "" : "unusual"}`, h("div", part.version), digits);
    };
    return [name, cell, "free"];
  };
  const users = (toolchain) => [
    toolchain.users.slice(0, MAX_USERS).map((user) => h("div", user)),
    toolchain.users.length > MAX_USERS &&
      h(
        "div.muted",
        { title: toolchain.users.join("\n") },
        `and ${toolchain.users.length - MAX_USERS} more`,
      ),
  ];
  return [
    h(
      "p.muted",
      "Machines share results only where every part is the same. A marked part is not the fleet's usual one.",
    ),
    table(
      toolchains,
      ["Used by", users, "free"],
      ["Compiles", (each) => format.number(each.compiles), "number"],
      ...names.map(partColumn),
    ),
  ];
}

export async function overviewPage({ options }) {
  const range = RANGES.has(options.range) ? options.range : "1d";
  const overview = await call("Overview", { range_ms: RANGES.get(range)[1] });
  const each = h("small", `per ${format.duration(overview.bucket_ms)}, UTC`);
  const chart = (title, figure) => card([title, each.cloneNode(true)], figure);
  const content = [
    h(
      "div.heading",
      h("h1", "Overview"),
      choice(
        "range",
        range,
        [...RANGES].map(([value, [label]]) => [value, label]),
      ),
    ),
    tiles(overview),
    h(
      "div.pair",
      chart("Hit rate", hitChart(overview.buckets)),
      chart("Time saved", savedChart(overview.buckets)),
      card("Why compiles missed", reasons(overview.totals)),
      chart("Queue and workers", loadChart(overview.buckets)),
    ),
    card("Toolchains in the fleet", fleet(overview.toolchains)),
  ];
  return { title: "Overview", content, againMs: AGAIN_MS };
}
