// The audit log.
import { call } from "./api.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { link, pageRequest, pager } from "./place.js";
import { reportLink } from "./provenance.js";

function subjectOf({ subject, report }) {
  const isHash = /^[0-9a-f]{64}$/.test(subject);
  const named = isHash ? link(`entry/${subject}`, {}, format.hash(subject)) : subject;
  if (!report || subject === `report ${report}`) return reportLink(report) || named;
  return [named, " for ", reportLink(report)];
}

function lineOf(event) {
  const { decision, report } = event;
  if (decision) {
    const entries = decision.ids.length ? format.number(decision.ids.length) : "";
    return {
      ...event,
      who: decision.actor,
      what: h("strong", decision.verb),
      subject: subjectOf(decision),
      entries,
      note: decision.note,
    };
  }
  if (!report) return { ...event, what: "unknown" };
  const note = `${report.state}: ${format.verdict(report.verdict).toLowerCase()}`;
  return {
    ...event,
    who: report.resolved_by || "cubbyd",
    what: "report",
    subject: reportLink(report.number),
    note,
  };
}

export async function logPage() {
  const { events, next } = await call("Log", pageRequest());
  const list = table(
    events.map(lineOf),
    ["Time", (line) => format.time(line.time_ms)],
    ["Who", (line) => line.who],
    ["What", (line) => line.what],
    ["Subject", (line) => line.subject, "free.roomy"],
    ["Entries", (line) => line.entries, "number"],
    ["Note", (line) => line.note, "free"],
    ["Hash", (line) => format.hash(line.hash)],
  );
  const content = [
    h("div.heading", h("h1", "Audit log")),
    card(
      null,
      h(
        "p.muted",
        "Each event holds the hash of the one before. To check the chain: ",
        h("code", "cubbyctl log --verify"),
      ),
      events.length ? list : empty("Nothing has been reported or decided yet."),
      pager(next),
    ),
  ];
  return { title: "Audit log", content };
}
