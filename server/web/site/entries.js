// The list of entries with its search, and one entry.
import { entryButtons, revokeButton } from "./actions.js";
import { call } from "./api.js";
import { card, empty, h, table } from "./dom.js";
import * as format from "./format.js";
import { link, pageRequest, pager, searchForm, showMistake, skipPager } from "./place.js";
import {
  againAfter,
  causesCard,
  claimedFacts,
  digestLink,
  entryLink,
  entryTable,
  exposureCard,
  kindOf,
  outputsOf,
  partTable,
  reportLink,
  writerFacts,
} from "./provenance.js";

const MINUTE_MS = 60e3;
const EXPOSURE_PAGE = 100;
const SEARCH = [
  ["source", "Source file", { placeholder: "any part of its name" }],
  ["target", "Key, hash or commit", { placeholder: "8 digits or more" }],
  ["state", "State", ["", "served", "quarantined", "revoked", "evicted", "unserved"]],
  ["writer", "Writer", {}],
  ["part", "Toolchain part", { placeholder: "NAME=VERSION, or a hash" }],
  ["since", "Since (UTC)", { type: "datetime-local" }],
  ["until", "Until (UTC)", { type: "datetime-local" }],
];

// A time that is not understood must not pass as no limit, since the selection may be revoked.
function timeOf(text, extraMs) {
  if (!text) return 0;
  const ms = Date.parse(`${text}Z`);
  if (Number.isNaN(ms)) throw Object.assign(new Error(`'${text}' is not a time`), { status: 400 });
  return Math.max(1, ms + extraMs);
}

// The ledger forgets writes, but the audit log keeps what was said of them, and has its own hashes.
async function inTheLog(digest) {
  const { total } = await call("Log", { digest, limit: 1 });
  const events = format.count(total, "event", "events");
  const found = link("log", { digest }, `${events} of the audit log`);
  return total > 0 && h("p.empty", "It is in ", found, ".");
}

async function matches(options) {
  const { source = "", target = "", state = "", writer = "", part = "", since, until } = options;
  const selection = {
    source,
    digest: target.toLowerCase(),
    state,
    writer,
    part,
    since_ms: timeOf(since, 0),
    until_ms: timeOf(until, MINUTE_MS - 1),
  };
  const searched = Object.values(selection).some(Boolean);
  const page = await call("Entries", { selection, by_compile: true, ...pageRequest() });
  const { entries, next, previous } = page;
  if (!entries.length) {
    return [
      empty(searched || page.total ? "No entry matches." : "Nothing has been written yet."),
      target && (await inTheLog(selection.digest)),
      pager(next, previous),
    ];
  }
  const revoke =
    searched &&
    state !== "revoked" &&
    revokeButton("Revoke all that match", "Revoke all that match the search", selection);
  const total = `${page.total_is_least ? "at least " : ""}${format.count(page.total, "compile", "compiles")}`;
  return [entryTable(entries), h("div.footer", revoke, pager(next, previous, total))];
}

export async function entriesPage({ options }) {
  const list = await matches(options).catch(showMistake);
  const content = [
    h("div.heading", h("h1", "Entries")),
    card(null, searchForm(SEARCH)),
    card(null, list),
  ];
  return { title: "Entries", content };
}

function fileTable(files, label = (name) => name) {
  return table(
    files,
    ["Name", (file) => label(file.name), "free"],
    ["SHA-256", (file) => digestLink(file.hash)],
    ["Size", (file) => format.size(file.size), "number"],
  );
}

function originCards(origin) {
  const others = h(
    "small",
    `and ${format.count(origin.system_inputs, "file", "files")} of the system`,
  );
  return [
    card("Toolchain", partTable(origin.toolchain)),
    card(["Inputs", others], h("div.tall", fileTable(origin.inputs))),
  ];
}

function fetchesCard({ fetches, next, previous, total }) {
  const list = table(
    fetches,
    ["Time", (event) => format.time(event.time_ms)],
    ["Reader", (event) => event.fetch.reader],
    ["From", (event) => event.fetch.peer],
    ["Claimed host", (event) => event.fetch.host, "free"],
    ["Result", (event) => digestLink(event.fetch.id)],
  );
  const pages = pager(next, previous, format.count(total, "fetch", "fetches"));
  return total > 0 && card(["Fetches", h("small", "all that make up the exposure")], list, pages);
}

function serialOf(text) {
  if (/^\d{1,16}$/.test(text)) return Number(text);
  throw Object.assign(new Error("that is not a write's number"), { status: 404 });
}

async function showEntry(request) {
  const shown = await call("Show", request);
  const { entry, compile, others, parents, exposure, causes } = shown;
  const { write } = entry;
  const fetches = await call("Fetches", { serial: entry.serial, ...pageRequest() });
  const title = write.source || `Entry ${write.key.slice(0, 12)}`;
  const known = writerFacts(
    entry,
    ["Reported in", reportLink(entry.report)],
    ["What", kindOf(write)],
    ["Key", h("code.whole", write.key)],
    ["Id", h("code.whole", write.id)],
    ["Write", h("code.whole", entry.serial)],
  );
  const claims = claimedFacts(entry);
  const sameKey = (text) => link("entries", { target: write.key }, text);
  const content = [
    h(
      "div.heading",
      h("h1", title, h("small", `${kindOf(write)} by ${write.writer}`)),
      format.badge(entry.state),
    ),
    h("div.buttons.actions", entryButtons(entry, compile, causes)),
    causes.some((cause) => cause.serial !== entry.serial) && causesCard(causes),
    h(
      "div.pair",
      card("Provenance", known, h("h3", "Files"), fileTable(outputsOf(write), format.fileName)),
      card(
        "Claimed by the client",
        claims.hasChildNodes() ? claims : empty("The client said nothing about it."),
      ),
      entry.origin && originCards(entry.origin),
    ),
    compile.steps.length > 0 &&
      card(
        ["Its compile", h("small", "the buttons act on all of it")],
        entryTable([compile], 0, { open: true }),
      ),
    parents.length > 0 && card("Built from", entryTable(parents)),
    others.length > 0 &&
      card("Other writes that match", entryTable(others, shown.other_count, { more: sameKey })),
    exposureCard(exposure, entry),
    fetchesCard(fetches),
  ];
  return { title, content, againMs: againAfter(entry.audit_pending) };
}

// A key may have several writes. This is the one that was stored last, and it lists the others.
export const entryPage = ({ subject }) => showEntry({ target: subject });
export const writePage = ({ subject }) => showEntry({ serial: serialOf(subject) });

export async function exposurePage({ subject, skip }) {
  const { entry, exposure } = await call("Show", { serial: serialOf(subject), skip });
  const counts = ["reader", "writer", "derived", "related"].map((list) => exposure[`${list}_count`]);
  const content = [
    h("div.heading", h("h1", "Exposure", h("small", entry.write.source, " ", entryLink(entry)))),
    exposureCard(exposure, entry, skip),
    skipPager(EXPOSURE_PAGE, Math.max(...counts)),
  ];
  return { title: "Exposure", content };
}
