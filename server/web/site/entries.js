// The list of entries with its search, and one entry.
import { entryButtons, revokeButton } from "./actions.js";
import { call } from "./api.js";
import { card, empty, field, h, table } from "./dom.js";
import * as format from "./format.js";
import { address, go, link, pageRequest, pager } from "./place.js";
import {
  claimedFacts,
  entryTable,
  exposureCard,
  kindOf,
  outputsOf,
  partTable,
  reportLink,
  writerFacts,
} from "./provenance.js";

const MINUTE_MS = 60e3;
const SEARCH = [
  ["target", "Key, id or file's SHA-256", { placeholder: "8 digits or more" }],
  ["writer", "Writer", {}],
  ["part", "Toolchain part", { placeholder: "NAME=VERSION, or a hash" }],
  ["since", "Since (UTC)", { type: "datetime-local" }],
  ["until", "Until (UTC)", { type: "datetime-local" }],
];

function searchForm(options) {
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    go(address("entries", { limit: options.limit, ...Object.fromEntries(typed) }));
  };
  const one = ([name, label, more]) =>
    field(label, h("input", { ...more, name, value: options[name] || "" }));
  return h("form.search", { onsubmit }, SEARCH.map(one), h("button.primary", "Search"));
}

// A time that is not understood must not pass as no limit, since the selection may be revoked.
function timeOf(text, extraMs) {
  if (!text) return 0;
  const ms = Date.parse(`${text}Z`);
  if (Number.isNaN(ms)) throw Object.assign(new Error(`'${text}' is not a time`), { status: 400 });
  return Math.max(1, ms + extraMs);
}

async function matches(options) {
  const { target = "", writer = "", part = "", since, until } = options;
  const selection = {
    target: target.toLowerCase(),
    writer,
    part,
    since_ms: timeOf(since, 0),
    until_ms: timeOf(until, MINUTE_MS - 1),
  };
  const searched = Object.values(selection).some(Boolean);
  const { entries, next } = await call("Entries", { selection, ...pageRequest() });
  if (!entries.length)
    return [empty(searched ? "No entry matches." : "Nothing has been written yet."), pager(next)];
  const revoke =
    searched &&
    revokeButton("Revoke all that match", "Revoke all that match the search", selection);
  return [entryTable(entries), h("div.footer", revoke, pager(next))];
}

export async function entriesPage({ options }) {
  const list = await matches(options).catch((error) => {
    if (error.status !== 400 && error.status !== 404) throw error;
    return h("p.problem", { role: "alert" }, error.message);
  });
  const content = [
    h("div.heading", h("h1", "Entries")),
    card(null, searchForm(options)),
    card(null, list),
  ];
  return { title: "Entries", content };
}

function fileTable(files, label = (name) => name) {
  return table(
    files,
    ["Name", (file) => label(file.name), "free"],
    ["SHA-256", (file) => format.hash(file.hash)],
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

function fetchesCard({ fetches, next }) {
  const list = table(
    fetches,
    ["Time", (event) => format.time(event.time_ms)],
    ["Reader", (event) => event.fetch.reader],
    ["From", (event) => event.fetch.peer],
    ["Claimed host", (event) => event.fetch.host, "free"],
    [
      "Result",
      (event) =>
        link(`entry/${encodeURIComponent(event.fetch.id)}`, {}, format.hash(event.fetch.id)),
    ],
  );
  return (
    fetches.length > 0 &&
    card(["Fetches", h("small", "of it, and of what was built from it")], list, pager(next))
  );
}

export async function entryPage({ subject }) {
  const { entry, others, parents, exposure } = await call("Show", { target: subject });
  const { write } = entry;
  const fetches = await call("Fetches", { target: write.id, ...pageRequest() });
  const title = `Entry ${write.key.slice(0, 12)}`;
  const known = writerFacts(
    entry,
    ["Reported in", reportLink(entry.report)],
    ["What", kindOf(write)],
    ["Key", h("code.whole", write.key)],
    ["Id", h("code.whole", write.id)],
  );
  const claims = claimedFacts(entry);
  const content = [
    h("div.heading", h("h1", title, h("small", write.source)), format.badge(entry.state)),
    h("div.buttons.actions", entryButtons(entry)),
    h(
      "div.pair",
      card("Provenance", known, h("h3", "Files"), fileTable(outputsOf(write), format.fileName)),
      card(
        "Claimed by the client",
        claims.hasChildNodes() ? claims : empty("The client said nothing about it."),
      ),
      entry.origin && originCards(entry.origin),
    ),
    parents.length > 0 && card("Built from", entryTable(parents)),
    others.length > 0 && card("Other writes that match", entryTable(others)),
    exposureCard(exposure, entry),
    fetchesCard(fetches),
  ];
  return { title, content };
}
