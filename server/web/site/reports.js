// The list of reports, and one report.
import { entryButtons, resolveButton } from "./actions.js";
import { call, evidenceAddress } from "./api.js";
import { comparisonCard, diffCard } from "./diff.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { choice, link, pageRequest, pager } from "./place.js";
import {
  claimedFacts,
  entryLink,
  exposureCard,
  kindOf,
  outputsOf,
  writerFacts,
} from "./provenance.js";

const PENDING_MS = 3e3;

export async function reportsPage({ options }) {
  const state = options.state || "";
  const { reports, next, open } = await call("Reports", { state, ...pageRequest() });
  const toReport = (report, text) => link(`report/${report.number}`, {}, text);
  const list = table(
    reports,
    ["Report", (report) => toReport(report, `#${report.number}`)],
    ["Source", (report) => toReport(report, report.source || report.subject), "free"],
    ["Verdict", (report) => format.badge(report.verdict, format.verdict(report.verdict))],
    ["Trigger", (report) => format.trigger(report.trigger)],
    ["Seen", (report) => format.number(report.count), "number"],
    ["State", (report) => format.badge(report.state)],
    ["Opened", (report) => format.time(report.opened_ms)],
  );
  const states = [
    ["", "All"],
    ["open", `Open (${format.number(open)})`],
    ["resolved", "Resolved"],
  ];
  const content = [
    h("div.heading", h("h1", "Reports"), choice("state", state, states)),
    card(null, reports.length ? list : empty(`There are no ${state} reports.`), pager(next)),
  ];
  return { title: "Reports", content };
}

function sideName({ write }, index) {
  if (!index) return `Written by ${write.writer}`;
  return write.made_by === "rebuild" ? "A worker's rebuild" : `A rival by ${write.writer}`;
}

function sideCard(entry, index, pinned) {
  const { write } = entry;
  const file = ({ name, hash, size }) => {
    const label = format.fileName(name);
    const href = evidenceAddress(hash, `side${index + 1}-${label.split("/").pop()}`);
    const title = pinned.includes(hash)
      ? h("a.download", { href, download: "" }, `Download ${label}`)
      : label;
    return h("div", title, " ", h("span.muted", format.size(size)), " ", format.hash(hash));
  };
  const claims = claimedFacts(entry);
  return h(
    `section.card.side.${index ? "right" : "left"}`,
    h("h2", sideName(entry, index)),
    writerFacts(
      entry,
      ["Entry", [entryLink(write), ` ${kindOf(write)}`]],
      ["Files", outputsOf(write).map(file)],
    ),
    write.made_by === "rebuild"
      ? h("p.muted.aside", "Built in a sandbox, from the command and inputs that the writer gave.")
      : claims.hasChildNodes() && [h("h3", "Claimed by the client"), claims],
  );
}

function verdictCard(report) {
  return h(
    `section.card.verdict.${format.toneOf(report.verdict)}`,
    h(
      "h2",
      format.verdict(report.verdict),
      report.audit_pending && h("small", "an audit is pending"),
    ),
    h("p", report.reason),
    h(
      "p.muted",
      `Trigger: ${format.trigger(report.trigger)}. Opened ${format.time(report.opened_ms)}, `,
      `seen ${format.count(report.count, "time", "times")}.`,
    ),
    report.resolved_by &&
      h("p.resolution", h("strong", `Resolved by ${report.resolved_by}: `), report.note),
  );
}

function sightingsCard({ sightings }) {
  return card(
    "Sightings",
    table(
      sightings,
      ["Time", (seen) => format.time(seen.time_ms)],
      ["Trigger", (seen) => format.trigger(seen.trigger)],
      ["By", (seen) => seen.by],
      ["Detail", (seen) => seen.detail, "free"],
    ),
  );
}

export async function reportPage({ subject }) {
  if (!/^\d{1,15}$/.test(subject))
    throw Object.assign(new Error("that is not a report's number"), { status: 404 });
  const details = await call("GetReport", { number: Number(subject) });
  const { report, sides } = details;
  const names = sides.length
    ? [0, details.right_side].map((index) => sideName(sides[index], index))
    : [];
  const title = `Report ${report.number}`;
  const content = [
    h("div.heading", h("h1", title, h("small", report.source)), format.badge(report.state)),
    verdictCard(report),
    h(
      "div.buttons.actions",
      sides.length > 0 && entryButtons(sides[0], report.number),
      report.state === "open" && resolveButton(report.number),
    ),
    sides.length > 0 &&
      h(
        "div.pair",
        sides.map((side, index) => sideCard(side, index, details.pinned)),
      ),
    details.diffs.map((diff) => diffCard(diff, names)),
    exposureCard(details.exposure, sides[0]),
    comparisonCard(details.toolchain, names),
    sightingsCard(report),
  ];
  return { title, content, againMs: report.audit_pending ? PENDING_MS : 0 };
}
