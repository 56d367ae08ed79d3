// The fleet's toolchains and runners.
import { call } from "./api.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { choice, link, place, skipPager } from "./place.js";
import { writerLink } from "./provenance.js";

const HOUR_MS = 3600e3;
const RUNNERS_IN_OVERVIEW = 10;
const RUNNERS_PER_PAGE = 100;
const RANGES = new Map([
  ["1h", ["Hour", HOUR_MS]],
  ["1d", ["Day", 24 * HOUR_MS]],
  ["7d", ["Week", 7 * 24 * HOUR_MS]],
  ["30d", ["30 days", 30 * 24 * HOUR_MS]],
]);

const range = () => (RANGES.has(place().options.range) ? place().options.range : "1d");
export const rangeMs = () => RANGES.get(range())[1];
export const rangeChoice = () =>
  choice(
    "range",
    range(),
    [...RANGES].map(([value, [label]]) => [value, label]),
  );

export const runnersLink = (options, text) =>
  link("runners", { range: place().options.range, ...options }, text);

export function partsCard({ parts, fleet_is_cut: isCut }) {
  const title = "Toolchains in the fleet";
  if (!parts.length) return card(title, empty("No client has reported a toolchain in this period."));
  const version = (part) => [
    h(`span.part.${part.unusual ? "unusual" : ""}`, part.version),
    part.unusual && [" ", format.badge("unusual")],
    !part.current_runners && [" ", format.badge("replaced")],
  ];
  const form = ({ hash, programs }) =>
    h("div", link("entries", { part: hash }, format.hash(hash)), h("small", programs));
  const users = (part, count) => runnersLink({ part: part.forms[0].hash }, format.number(count));
  return card(
    title,
    h(
      "p.muted",
      "Machines share results only where every part is the same. ",
      "A part is unusual if more runners use another in its place.",
    ),
    table(
      parts,
      ["Part", (part) => part.name],
      ["Version", version, "free"],
      ["Runners", (part) => users(part, part.runners), "number"],
      ["Compiles", (part) => users(part, part.compiles), "number"],
      ["First seen", (part) => format.time(part.first_seen_ms)],
      ["Last seen", (part) => format.time(part.last_seen_ms)],
      ["Hashes", (part) => part.forms.map(form), "free.roomy"],
    ),
    isCut && h("p.problem", "There are more than can be counted. Choose a shorter period."),
  );
}

function runnerTable(runners) {
  if (!runners.length) return empty("No runner has compiled in this period.");
  const compiles = (runner) => runner.hits + runner.partial + runner.misses;
  const name = (runner) => {
    const [identity] = runner.name.split(" ");
    return [writerLink(identity), runner.name.slice(identity.length)];
  };
  const builds = (runner) => {
    const [, host] = runner.name.split(" on ");
    return link("builds", { runner: host }, format.number(compiles(runner)));
  };
  const rate = (runner) => (compiles(runner) ? format.percent(runner.hits / compiles(runner)) : "–");
  const unusual = (runner) => runner.unusual.map((part) => h("div", h("span.part.unusual", part)));
  return table(
    runners,
    ["Runner", name, "free"],
    ["Hit rate", rate, "number"],
    ["Compiles", builds, "number"],
    ["Last seen", (runner) => format.time(runner.last_seen_ms)],
    ["Unusual parts", unusual, "free"],
  );
}

export function runnersCard({ runners, runner_count: total }) {
  return card(
    ["Hit rate by runner", h("small", runnersLink({}, format.count(total, "runner", "runners")))],
    runnerTable(runners.slice(0, RUNNERS_IN_OVERVIEW)),
    total > RUNNERS_IN_OVERVIEW &&
      h("p", runnersLink({}, `and ${format.number(total - RUNNERS_IN_OVERVIEW)} more`)),
  );
}

export async function runnersPage({ options, skip }) {
  const { part = "" } = options;
  const overview = await call("Overview", { range_ms: rangeMs(), part, skip });
  const used = part && overview.parts.find(({ forms }) => forms.some(({ hash }) => hash === part));
  const total = overview.runner_count;
  const content = [
    h(
      "div.heading",
      h("h1", "Runners", used && h("small", `with ${used.name} ${used.version}`)),
      rangeChoice(),
    ),
    card(
      null,
      h("p.muted", "Those with unusual parts come first, and then the lowest hit rates."),
      runnerTable(overview.runners),
      skipPager(RUNNERS_PER_PAGE, total, format.count(total, "runner", "runners")),
    ),
  ];
  return { title: "Runners", content };
}
