// Entries and their exposure, as several pages show them.
import { card, empty, facts, h, table } from "./dom.js";
import * as format from "./format.js";
import { link } from "./place.js";

const MAX_BY_WRITER = 10;
const PENDING_MS = 1e3;
const AGAIN_MS = 15e3;
const unfolded = new Map(); // By a compile's serial, whether the admin wants its steps shown.

export const kindOf = ({ kind, tool, arch }) =>
  kind === "manifest" ? "object" : `${tool || kind} ${arch}`.trim();
export const isPointer = ({ write }) => write.kind === "pointer";
export const isConfirmed = ({ audit }) => Boolean(audit) && audit.outcome === "confirmed";
// By its serial, since other writers may have written the same key and id.
export const entryLink = ({ serial, write }) => link(`write/${serial}`, {}, format.hash(write.key));
export const digestLink = (digest) => link("entries", { target: digest }, format.hash(digest));
export const againAfter = (pending) => (pending ? PENDING_MS : AGAIN_MS);
export const writerLink = (writer) => link("entries", { writer }, writer);
export const reportLink = (number) =>
  number > 0 && link(`report/${number}`, {}, `report ${number}`);

// The object first, and an entry's body last.
export function outputsOf({ kind, outputs }) {
  return kind === "action" ? outputs : [...outputs.slice(1), ...outputs.slice(0, 1)];
}

// `more` makes the words a link to the rest.
const leftOut = (shown, total, more = (text) => text) =>
  total > shown && h("p.muted", more(`and ${format.number(total - shown)} more`));

// As compiles_fold() does in proto/entry/compiles.c.
function compilesOf(entries) {
  const rank = (entry) => (isPointer(entry) ? 0 : entry.write.kind === "manifest" ? 2 : 1);
  const groups = new Map();
  for (const entry of entries.flatMap((each) => [each, ...each.steps])) {
    const { origin, writer } = entry.write;
    const name = origin ? `${origin} ${writer}` : entry;
    groups.set(name, [...(groups.get(name) || []), entry]);
  }
  return [...groups.values()].map((members) => {
    members.sort((left, right) => right.serial - left.serial);
    const head = members.reduce((best, each) => (rank(each) > rank(best) ? each : best));
    return { ...head, steps: members.filter((member) => member !== head) };
  });
}

const stateOf = (entry) => [
  format.badge(entry.state),
  entry.disproved && [" ", format.badge("disproved")],
  entry.write.placed === "own" && [" ", format.badge("own", "own scope")],
];

// A folded row must not hide that one of its steps stands otherwise.
function whatOf(compile, toggle) {
  const { write, steps } = compile;
  const what = kindOf(write);
  if (!steps.length) return what;
  const standing = (entry) => (entry.disproved ? "disproved" : entry.state);
  const others = new Set(steps.filter((step) => !isPointer(step)).map(standing));
  others.delete(standing(compile));
  return [
    what,
    " ",
    h("button.fold", { type: "button", onclick: toggle }, `${steps.length} more`),
    [...others].map((state) => [" ", format.badge(state, `some ${state}`)]),
  ];
}

// One row for each compile, with its steps folded beneath it.
export function entryTable(entries, total = 0, { more, open = false } = {}) {
  const compiles = compilesOf(entries);
  const rows = compiles.flatMap((compile) => [
    { entry: compile, compile },
    ...compile.steps.map((entry) => ({ entry, compile })),
  ]);
  const isStep = (row) => row.entry !== row.compile;
  const what = (row) =>
    isStep(row) ? kindOf(row.entry.write) : whatOf(row.compile, () => toggle(row.compile));
  const list = table(
    rows,
    ["Key", ({ entry }) => entryLink(entry)],
    ["Source", (row) => !isStep(row) && row.entry.write.source, "free"],
    ["What", what, "what"],
    ["Writer", ({ entry }) => writerLink(entry.write.writer)],
    ["Made by", ({ entry }) => entry.write.made_by],
    ["State", ({ entry }) => stateOf(entry)],
    ["Written", ({ entry }) => format.time(entry.time_ms)],
  );
  const lines = list.querySelectorAll("tbody tr");
  const isOpen = ({ serial }) => (unfolded.has(serial) ? unfolded.get(serial) : open);
  const fold = () =>
    rows.forEach((row, i) => {
      const shown = isOpen(row.compile);
      const button = lines[i].querySelector(".fold");
      lines[i].className = isStep(row) ? "step" : "compile";
      lines[i].hidden = isStep(row) && !shown;
      if (button) button.ariaExpanded = String(shown);
    });
  const toggle = (compile) => {
    unfolded.set(compile.serial, !isOpen(compile));
    fold();
  };
  fold();
  return [list, leftOut(entries.length, total, more)];
}

function holderTable(holders, who, what) {
  return table(
    holders,
    [who, (holder) => h("strong", holder.reader)],
    ["From", (holder) => holder.peer],
    ["Claimed host", (holder) => holder.host, "free"],
    ["First", (holder) => format.time(holder.first_ms)],
    ["Last", (holder) => format.time(holder.last_ms)],
    [what, (holder) => format.number(holder.count), "number"],
  );
}

export function readerTable(readers, total) {
  if (!total) return empty("Nobody has fetched it.");
  return [holderTable(readers, "Reader", "Fetches"), leftOut(readers.length, total)];
}

export function partTable(parts) {
  return table(
    parts,
    ["Part", (part) => part.name],
    ["Version", (part) => part.version, "free"],
    ["Hash", (part) => link("entries", { part: part.hash }, format.hash(part.hash))],
  );
}

function auditOf({ audit, audit_pending: pending }) {
  if (pending) return format.badge("pending");
  return audit && [format.badge(audit.outcome, format.outcome(audit.outcome)), " ", audit.detail];
}

// From the writer's ID token, whose signature the server has checked.
function oidcFacts({ oidc }) {
  if (!oidc) return [];
  const { rule, run, repository, repository_id: id } = oidc;
  return [
    ["Signed in by", [`${oidc.issuer}, under the rule `, writerLink(rule)]],
    repository ? ["Verified repository", `${repository} (id ${id})`] : ["Verified subject", id],
    ["Verified ref", oidc.ref && h("code", oidc.ref)],
    ["Verified event", oidc.event],
    ["Verified run", run && link("entries", { writer: `${rule}:run:${run}` }, run)],
    ["Verified commit", oidc.commit && h("code", oidc.commit)],
    ["Verified workflow", oidc.workflow],
    ["Verified actor", oidc.actor],
  ];
}

// What the server saw for itself.
export function writerFacts(entry, ...more) {
  const { write, step_writers: others } = entry;
  return facts(
    ["Writer", [h("strong", writerLink(write.writer)), write.peer && ` from ${write.peer}`]],
    ...oidcFacts(write),
    ["With steps by", others.length > 0 && others.map((name, i) => [i > 0 && ", ", writerLink(name)])],
    ["Compiled on", format.madeBy(write.made_by)],
    ["Written", format.time(entry.time_ms)],
    ["State", stateOf(entry)],
    ["Audit", auditOf(entry)],
    ...more,
  );
}

// What the writer said, which nothing proves.
export function claimedFacts({ origin, write, repeatable }) {
  if (!origin) return facts(["Source", write.source]);
  return facts(
    ["Host", origin.host],
    ["Made repeatably", repeatable],
    ["CI job", origin.ci_job],
    ["Commit", origin.commit && h("code", origin.commit)],
    ["Directory", h("code", origin.directory)],
    ["Command", h("code", format.command(origin.command))],
    ["No rebuild", origin.no_replay_because],
  );
}

export function causesCard(causes) {
  return causes.length > 0 && card("Audits trace the fault to", entryTable(causes));
}

// The lists start after `skip` rows.
export function exposureCard(exposure, entry, skip = 0) {
  if (!exposure || !entry) return null;
  const { writer } = entry.write;
  const from = (first) => (text) => link(`exposure/${entry.serial}`, { skip: first }, text);
  const section = (before, count, total, list, rows) =>
    total > 0 && [
      h("h3", before, from(0)(count)),
      rows.length > 0 && list(rows),
      leftOut(skip + rows.length, total, from(skip + rows.length)),
    ];
  const holders = (before, total, rows, who, what) =>
    section(
      before,
      format.count(total, who.toLowerCase(), `${who.toLowerCase()}s`),
      total,
      () => holderTable(rows, who, what),
      rows,
    );
  const results = (before, total, rows) =>
    section(before, format.entries(total), total, entryTable, rows);
  const all = (text) => link("entries", { writer }, text);
  const latest = exposure.by_writer.slice(0, MAX_BY_WRITER);
  return card(
    [
      "Exposure",
      h("small", `who holds what ${writer} wrote, its unconfirmed steps, or what was built from them`),
    ],
    holders("Fetched by ", exposure.reader_count, exposure.readers, "Reader", "Fetches") ||
      empty("Nobody has fetched it."),
    holders("Written by ", exposure.writer_count, exposure.writers, "Writer", "Writes"),
    results("Built from it: ", exposure.derived_count, exposure.derived),
    results("Other routes to these bytes or their steps: ", exposure.related_count, exposure.related),
    exposure.by_writer_count > 0 && [
      h("h3", `Also written by ${writer}: `, all(format.entries(exposure.by_writer_count))),
      entryTable(latest, exposure.by_writer_count, { more: all }),
    ],
  );
}
