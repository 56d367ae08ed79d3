// Entries and their exposure, as several pages show them.
import { card, empty, facts, h, table } from "./dom.js";
import * as format from "./format.js";
import { link } from "./place.js";

const MAX_BY_WRITER = 10;

export const kindOf = (write) => `${write.tool || write.kind} ${write.arch}`.trim();
export const entryLink = (write) =>
  link(`entry/${encodeURIComponent(write.id)}`, {}, format.hash(write.key));
export const writerLink = (writer) => link("entries", { writer }, writer);
export const reportLink = (number) =>
  number > 0 && link(`report/${number}`, {}, `report ${number}`);

// The object first, and an entry's body last.
export function outputsOf({ kind, outputs }) {
  return kind === "action" ? outputs : [...outputs.slice(1), ...outputs.slice(0, 1)];
}

const leftOut = (shown, total) =>
  total > shown && h("p.muted", `and ${format.number(total - shown)} more`);

export function entryTable(entries, total = 0) {
  return [
    table(
      entries,
      ["Key", ({ write }) => entryLink(write)],
      ["Source", ({ write }) => write.source, "free"],
      ["What", ({ write }) => kindOf(write)],
      ["Writer", ({ write }) => writerLink(write.writer)],
      ["Made by", ({ write }) => write.made_by],
      ["State", (entry) => format.badge(entry.state)],
      ["Written", (entry) => format.time(entry.time_ms)],
    ),
    leftOut(entries.length, total),
  ];
}

export function readerTable(readers, total) {
  if (!readers.length) return empty("Nobody has fetched it.");
  return [
    table(
      readers,
      ["Reader", (reader) => h("strong", reader.reader)],
      ["From", (reader) => reader.peer],
      ["Claimed host", (reader) => reader.host, "free"],
      ["First", (reader) => format.time(reader.first_ms)],
      ["Last", (reader) => format.time(reader.last_ms)],
      ["Fetches", (reader) => format.number(reader.count), "number"],
    ),
    leftOut(readers.length, total),
  ];
}

export function partTable(parts) {
  return table(
    parts,
    ["Part", (part) => part.name],
    ["Version", (part) => part.version, "free"],
    ["Hash", (part) => link("entries", { part: part.hash }, format.hash(part.hash))],
  );
}

function auditOf({ audit }) {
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
  const { write } = entry;
  return facts(
    ["Writer", [h("strong", writerLink(write.writer)), write.peer && ` from ${write.peer}`]],
    ...oidcFacts(write),
    ["Compiled on", format.madeBy(write.made_by)],
    ["Written", format.time(entry.time_ms)],
    ["State", [format.badge(entry.state), write.placed === "own" && " in its writer's own scope"]],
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

export function exposureCard(exposure, entry) {
  if (!exposure || !entry) return null;
  const { writer } = entry.write;
  const entries = (value) => format.count(value, "entry", "entries");
  return card(
    "Exposure",
    exposure.reader_count > 0 &&
      h("h3", `Fetched by ${format.count(exposure.reader_count, "reader", "readers")}`),
    readerTable(exposure.readers, exposure.reader_count),
    exposure.derived_count > 0 && [
      h("h3", `Built from it: ${entries(exposure.derived_count)}`),
      entryTable(exposure.derived, exposure.derived_count),
    ],
    exposure.by_writer_count > 0 && [
      h("h3", `Also written by ${writer}: ${entries(exposure.by_writer_count)}`),
      entryTable(exposure.by_writer.slice(0, MAX_BY_WRITER)),
      exposure.by_writer_count > MAX_BY_WRITER &&
        h("p", link("entries", { writer }, "See them all")),
    ],
  );
}
