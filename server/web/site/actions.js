// The buttons that change something. Each asks first, and a revocation shows its dry run.
import { call } from "./api.js";
import { field, fill, h } from "./dom.js";
import * as format from "./format.js";
import { refresh } from "./place.js";
import { entryTable, readerTable } from "./provenance.js";

const NOTICE_MS = 12e3;
let noticeTimer = 0;

function notify(text) {
  const notice = document.getElementById("notice");
  fill(notice, text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), NOTICE_MS);
}

addEventListener("hashchange", () => fill(document.getElementById("notice")));

function reach({ count, derived }) {
  const named = format.count(count, "entry", "entries");
  return derived
    ? `${named}, and ${format.number(derived)} built from ${count === 1 ? "it" : "them"}`
    : named;
}

function dryRun(reply) {
  if (!reply.count && !reply.derived)
    return h("p.dry-run", "Dry run: there is nothing left to revoke.");
  return [
    h("p.dry-run", `Dry run: this would revoke ${reach(reply)}.`),
    reply.reader_count > 0 && [
      h("h3", `Fetched by ${format.count(reply.reader_count, "reader", "readers")}`),
      readerTable(reply.readers, reply.reader_count),
    ],
    h("h3", "Entries"),
    entryTable(reply.entries, reply.count + reply.derived),
  ];
}

// `request` is an ActRequest without its note, and `done` turns the reply into a sentence.
async function ask({ title, explanation, label, request, done }) {
  const revokes = request.verb === "revoke";
  const needsNote = request.verb === "resolve";
  const note = h("input", {
    name: "note",
    required: needsNote,
    maxLength: 1000,
    autocomplete: "off",
    autofocus: true,
  });
  const preview = h("div.preview", revokes && h("p.muted", "Making a dry run…"));
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(`button.${revokes ? "danger" : "primary"}`, { disabled: revokes }, label);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      notify(done(await call("Act", { ...request, note: note.value })));
      dialog.close();
      refresh();
    } catch (error) {
      fill(problem, error.message);
      confirm.disabled = false;
    }
  };
  const form = h(
    "form",
    { onsubmit },
    h("h2", title),
    h("p", explanation),
    preview,
    field(needsNote ? "What was found, and what was done" : "Note for the audit log", note),
    problem,
    h("div.buttons", cancel, confirm),
  );
  const dialog = h(`dialog.${revokes ? "wide" : ""}`, { onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  if (!revokes) return;
  try {
    const reply = await call("Act", { ...request, dry_run: true });
    fill(preview, dryRun(reply));
    confirm.disabled = !reply.count && !reply.derived;
  } catch (error) {
    fill(preview);
    fill(problem, error.message);
  }
}

function button(text, action, kind = "") {
  return h(
    `button.${kind}`,
    { type: "button", onclick: () => ask({ label: text, ...action }) },
    `${text}…`,
  );
}

export function revokeButton(text, title, selection, report = 0) {
  const token = selection.writer
    ? ` The token of ${selection.writer} works until you remove it with cubbyctl.`
    : "";
  const action = {
    title,
    label: "Revoke",
    explanation: `The entries leave this server and the local caches that hold them. This cannot be undone.${token}`,
    request: { verb: "revoke", selection, report },
    done: (reply) => `Revoked ${reach(reply)}.${token}`,
  };
  return button(text, action, "risky");
}

export function entryButtons({ write, state }, report = 0) {
  const selection = { target: write.id };
  const subject = write.source || write.key.slice(0, 12);
  const one = (verb, text, explanation, done) =>
    button(text, {
      title: `${text} ${subject}`,
      explanation,
      request: { verb, selection, report },
      done,
    });
  const queued = () => "Queued for a worker. The outcome will show as the entry's audit.";
  return [
    state === "quarantined" &&
      one(
        "release",
        "Release",
        "It is served again, with what was built from it.",
        (reply) => `Released ${reach(reply)}.`,
      ),
    (state === "served" || state === "evicted") &&
      one(
        "quarantine",
        "Quarantine",
        "It is not served until it is released, nor is what was built from it.",
        (reply) => `Quarantined ${reach(reply)}.`,
      ),
    state !== "revoked" &&
      one("audit", "Audit", "A worker builds it again, and the two results are compared.", queued),
    one(
      "rebuild",
      "Rebuild",
      "A worker builds it again, and the worker's result is served.",
      queued,
    ),
    state !== "revoked" && revokeButton("Revoke entry", `Revoke ${subject}`, selection, report),
    revokeButton(
      `Revoke writer ${write.writer}`,
      `Revoke all that ${write.writer} wrote`,
      { writer: write.writer },
      report,
    ),
  ];
}

export function resolveButton(report) {
  const action = {
    title: `Resolve report ${report}`,
    explanation: "This closes the report. It does not change what is served.",
    request: { verb: "resolve", report },
    done: () => `Resolved report ${report}.`,
  };
  return button("Resolve", action, "primary");
}
