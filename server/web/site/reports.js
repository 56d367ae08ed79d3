// The list of reports, and one report.
import { reportButtons, resolveButton } from "./actions.js";
import { call, evidenceAddress } from "./api.js";
import { comparisonCard, diffCard } from "./diff.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { choice, link, pageRequest, pager, searchForm, showMistake } from "./place.js";
import {
  againAfter,
  causesCard,
  claimedFacts,
  digestLink,
  entryLink,
  exposureCard,
  isConfirmed,
  kindOf,
  outputsOf,
  writerFacts,
} from "./provenance.js";

const MAX_NAME = 60;
const SEARCH = [
  ["source", "Source file", { placeholder: "any part of its name" }],
  ["digest", "Key or hash", { placeholder: "8 digits or more" }],
];

function reportTable(reports) {
  const toReport = (report, text) => link(`report/${report.number}`, {}, text);
  const verdict = (report) => [
    format.badge(report.verdict, format.verdict(report.verdict)),
    report.audit_pending && [" ", format.badge("pending", "audit pending")],
  ];
  return table(
    reports,
    ["Report", (report) => toReport(report, `#${report.number}`)],
    ["Source", (report) => toReport(report, report.source || report.subject), "free"],
    ["Verdict", verdict],
    ["Trigger", (report) => format.trigger(report.trigger)],
    ["Seen", (report) => format.number(report.count), "number"],
    ["State", (report) => format.badge(report.state)],
    ["Opened", (report) => format.time(report.opened_ms)],
  );
}

export async function reportsPage({ options }) {
  const { state = "", source = "", digest = "" } = options;
  const request = { state, source, digest: digest.toLowerCase(), ...pageRequest() };
  const page = await call("Reports", request).catch((error) => ({ mistake: showMistake(error) }));
  const { mistake, reports = [], next, previous, total, open } = page;
  const states = [
    ["", "All"],
    ["open", mistake ? "Open" : `Open (${format.number(open)})`],
    ["resolved", "Resolved"],
  ];
  const none = source || digest ? "No report matches." : `There are no ${state} reports.`;
  const content = [
    h("div.heading", h("h1", "Reports"), choice("state", state, states)),
    card(null, searchForm(SEARCH)),
    card(
      null,
      mistake || [
        reports.length ? reportTable(reports) : empty(none),
        pager(next, previous, format.count(total, "report", "reports")),
      ],
    ),
  ];
  const pending = reports.some((report) => report.audit_pending);
  return { title: "Reports", content, againMs: againAfter(pending) };
}

function sideName({ write }, index) {
  if (!index) return `Written by ${write.writer}`;
  return write.made_by === "rebuild" ? "A worker's rebuild" : `A rival by ${write.writer}`;
}

function toneOf(side) {
  if (side.disproved) return "bad";
  return side.write.made_by === "rebuild" || isConfirmed(side) ? "good" : "plain";
}

function sideCard(entry, index, pinned) {
  const { write } = entry;
  const file = ({ name, hash, size }) => {
    const label = format.fileName(name);
    const parts = [write.source, `side${index + 1}`, label].filter(Boolean);
    const last = (path) => path.split("/").pop().slice(-MAX_NAME);
    const href = evidenceAddress(hash, parts.map(last).join("-"));
    const title = pinned.includes(hash)
      ? h("a.download", { href, download: "" }, `Download ${label}`)
      : label;
    return h("div", title, " ", h("span.muted", format.size(size)), " ", digestLink(hash));
  };
  const claims = claimedFacts(entry);
  return h(
    `section.card.side.${index ? "right" : "left"}.${toneOf(entry)}`,
    h("h2", sideName(entry, index)),
    writerFacts(
      entry,
      ["Entry", [entryLink(entry), ` ${kindOf(write)}`]],
      ["Files", outputsOf(write).map(file)],
    ),
    write.made_by === "rebuild"
      ? h("p.muted.aside", "Built in a sandbox, from the command and inputs that the writer gave.")
      : claims.hasChildNodes() && [h("h3", "Claimed by the client"), claims],
  );
}

function verdictCard(report, pending) {
  return h(
    `section.card.verdict.${format.toneOf(report.verdict)}`,
    h("h2", format.verdict(report.verdict), pending && h("small", "an audit is pending")),
    h("p", `Reason: ${report.reason}`),
    h(
      "p.muted",
      `Trigger: ${format.trigger(report.trigger)}. Opened ${format.time(report.opened_ms)}, `,
      `seen ${format.count(report.count, "time", "times")}.`,
    ),
    report.resolved_by &&
      h("p.resolution", h("strong", `Resolved by ${report.resolved_by}: `), report.note),
  );
}

function sightingsCard({ sightings, count }) {
  const kept = `the first ${sightings.length} that differ, of ${format.number(count)}`;
  return card(
    ["Sightings", count > sightings.length && h("small", kept)],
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
  const { report, sides, wrong_side: wrong } = details;
  const names = sides.length
    ? [0, details.right_side].map((index) => sideName(sides[index], index))
    : [];
  const pending = report.audit_pending || sides.some((side) => side.audit_pending);
  const diffOf = (diff) => diffCard(diff, names, toneOf(sides[0]) === "good");
  const title = `Report ${report.number}`;
  const content = [
    h("div.heading", h("h1", title, h("small", report.source)), format.badge(report.state)),
    verdictCard(report, pending),
    h(
      "div.buttons.actions",
      sides.length > 0 && reportButtons(details),
      report.state === "open" && resolveButton(report.number),
    ),
    causesCard(details.causes),
    sides.length > 0 &&
      h(
        "div.pair",
        sides.map((side, index) => sideCard(side, index, details.pinned)),
      ),
    details.diffs.map(diffOf),
    exposureCard(wrong ? details.wrong_exposure : details.exposure, sides[wrong]),
    comparisonCard(details.toolchain, names),
    sightingsCard(report),
  ];
  return { title, content, againMs: againAfter(pending) };
}
