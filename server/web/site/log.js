// The audit log.
import { call } from "./api.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { link, pageRequest, pager, searchForm, showMistake, skipPager } from "./place.js";
import { digestLink, reportLink } from "./provenance.js";

const IDS_PER_PAGE = 100;
const SEARCH = [
  ["digest", "An event's hash, or a key, id or file in it", { placeholder: "8 digits or more" }],
];

function subjectOf({ subject, report }) {
  const [, serial] = /^write (\d+)$/.exec(subject) || [];
  const isHash = /^[0-9a-f]{8,64}$/.test(subject);
  const plain = serial ? link(`write/${serial}`, {}, subject) : subject;
  const named = isHash ? digestLink(subject) : plain;
  if (!report || subject === `report ${report}`) return reportLink(report) || named;
  return [named, " for ", reportLink(report)];
}

function lineOf(event) {
  const { decision, report } = event;
  if (decision) {
    const count = decision.ids.length;
    const entries = count > 0 && link(`decision/${event.serial}`, {}, format.number(count));
    return {
      ...event,
      who: decision.actor,
      what: [
        h("strong", decision.verb),
        decision.overrides_audit && [" ", format.badge("disproved", "overrides an audit")],
      ],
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

function eventTable(events) {
  return table(
    events.map(lineOf),
    ["Time", (line) => format.time(line.time_ms)],
    ["Who", (line) => line.who],
    ["What", (line) => line.what],
    ["Subject", (line) => line.subject, "free.roomy"],
    ["Entries", (line) => line.entries, "number"],
    ["Note", (line) => line.note, "free"],
    ["Hash", (line) => format.hash(line.hash)],
  );
}

async function matches(digest) {
  const { events, next, previous, total } = await call("Log", { digest, ...pageRequest() });
  const none = digest ? "No event matches." : "Nothing has been reported or decided yet.";
  return [
    events.length ? eventTable(events) : empty(none),
    pager(next, previous, format.count(total, "event", "events")),
  ];
}

export async function decisionPage({ subject, skip }) {
  const serial = /^\d{1,16}$/.test(subject) ? Number(subject) : 0;
  const [event] = (await call("Log", { before: serial + 1, limit: 1 })).events;
  if (!event || event.serial !== serial || !event.decision)
    throw Object.assign(new Error("there is no such decision"), { status: 404 });
  const { ids, owners, selected } = event.decision;
  const rows = ids.map((id, i) => ({ id, owner: owners[i], named: i < selected }));
  const list = table(
    rows.slice(skip, skip + IDS_PER_PAGE),
    ["Id", (row) => digestLink(row.id)],
    ["Why", (row) => (row.named ? "named" : "built from one that was named")],
    ["Whose copy", (row) => row.owner || "everyone's"],
  );
  const content = [
    h("div.heading", h("h1", "Decision")),
    card(null, eventTable([event])),
    card("Entries", list, skipPager(IDS_PER_PAGE, ids.length, format.entries(ids.length))),
  ];
  return { title: "Decision", content };
}

export async function logPage({ options }) {
  const list = await matches((options.digest || "").toLowerCase()).catch(showMistake);
  const content = [
    h("div.heading", h("h1", "Audit log")),
    card(null, searchForm(SEARCH)),
    card(
      null,
      h(
        "p.muted",
        "Each event holds the hash of the one before. To check the chain: ",
        h("code", "cubbyctl log --verify"),
      ),
      list,
    ),
  ];
  return { title: "Audit log", content };
}
