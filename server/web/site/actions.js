// The buttons that change something. Each shows its dry run first, and is held to it.
import { call } from "./api.js";
import { field, fill, h } from "./dom.js";
import * as format from "./format.js";
import { refresh } from "./place.js";
import { entryTable, isConfirmed, isPointer, readerTable } from "./provenance.js";

const NOTICE_MS = 12e3;
const CHANGES = ["quarantine", "release", "revoke"];
let noticeTimer = 0;

function notify(text) {
  const notice = document.getElementById("notice");
  fill(notice, text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), NOTICE_MS);
}

addEventListener("hashchange", () => fill(document.getElementById("notice")));

function reach({ count, derived }) {
  const named = format.entries(count);
  return derived
    ? `${named}, and ${format.number(derived)} built from ${count === 1 ? "it" : "them"}`
    : named;
}

function dryRun(verb, reply) {
  if (!CHANGES.includes(verb))
    return [
      entryTable(reply.entries),
      reply.steps.length > 0 && [
        h("h3", "Its steps"),
        h("p", "Any that the worker contradicts is revoked, with all that was built from it."),
        entryTable(reply.steps),
      ],
    ];
  if (!reply.count && !reply.derived)
    return h("p.dry-run", `Dry run: there is nothing left to ${verb}.`);
  return [
    h(
      "p.dry-run",
      `Dry run: this would ${verb} ${reach(reply)}.`,
      reply.released_count > 0 && ` It would also release ${format.entries(reply.released_count)}.`,
      ` ${format.count(reply.reader_count, "reader is", "readers are")} exposed.`,
    ),
    reply.disproved_count > 0 && [
      h(
        "p.dry-run.bad",
        `An audit has disproved ${format.number(reply.disproved_count)} of them. `,
        "Every machine would get the wrong code again.",
      ),
      entryTable(reply.disproved, reply.disproved_count),
    ],
    h("h3", "Entries"),
    entryTable(reply.entries, reply.count + reply.derived),
    reply.equal_writes.length > 0 && [
      h("h3", "Other writes of the same results, which go with them"),
      entryTable(reply.equal_writes),
    ],
    reply.released_count > 0 && [
      h("h3", "Released, because what they contradicted is revoked"),
      entryTable(reply.released, reply.released_count),
    ],
    h("h3", `Fetched by ${format.count(reply.reader_count, "reader", "readers")}`),
    readerTable(reply.readers, reply.reader_count),
  ];
}

function checkbox(name, text) {
  const input = h("input", { type: "checkbox", name });
  return { input, label: h("label.check", { hidden: true }, input, text) };
}

// One question to the admin. `request` is an ActRequest without its note, and `done` turns the
// reply into a sentence.
class Question {
  constructor({ title, explanation, label, request, done }) {
    Object.assign(this, { request, done, reply: null, sent: false });
    this.previews = request.verb !== "resolve";
    this.stop = new AbortController();
    this.note = h("input", { name: "note", maxLength: 1000, autocomplete: "off", autofocus: true });
    this.noteField = field("", this.note);
    this.override = checkbox("override", "Release it although the audit says that it is wrong");
    this.unheld = checkbox("unheld", "Also take what is written between now and my click");
    this.preview = h("div.preview");
    this.problem = h("p.problem", { role: "alert" });
    this.confirm = h(`button.${request.verb === "revoke" ? "danger" : "primary"}`, label);
    this.cancel = h("button", { type: "button", onclick: () => this.dialog.close() }, "Cancel");
    const onsubmit = (event) => {
      event.preventDefault();
      this.send();
    };
    const form = h(
      "form",
      { onsubmit, oninput: () => this.update() },
      h("h2", title),
      h("p", explanation),
      this.preview,
      [this.override.label, this.unheld.label, this.noteField, this.problem],
      h("div.buttons", this.cancel, this.confirm),
    );
    const onclose = () => {
      this.stop.abort();
      this.dialog.remove();
    };
    // Nothing can stop a request that was sent, so Escape must not seem to.
    const hold = (event) => {
      if (this.sent && (event.type === "cancel" || event.key === "Escape")) event.preventDefault();
    };
    this.dialog = h(
      `dialog.${this.previews ? "wide" : ""}`,
      { onclose, oncancel: hold, onkeydown: hold },
      form,
    );
  }

  open() {
    document.body.append(this.dialog);
    this.update();
    this.dialog.showModal();
    if (this.previews) this.look();
  }

  update() {
    const { reply, sent } = this;
    const overrides = Boolean(reply && reply.disproved_count);
    const needsNote = overrides || !this.previews;
    const ready = !this.previews || (reply && reply.count + reply.derived > 0);
    this.override.label.hidden = !overrides;
    this.note.required = needsNote;
    this.note.readOnly = sent;
    fill(
      this.noteField.firstChild,
      this.previews ? "Note for the audit log" : "What was found, and what was done",
      needsNote && " (required)",
    );
    this.cancel.disabled = sent;
    this.confirm.disabled =
      sent ||
      !ready ||
      (needsNote && !this.note.value.trim()) ||
      (overrides && !this.override.input.checked);
  }

  // Says what went wrong, and offers the way on.
  complain(error, text, again) {
    const signIn = () => {
      this.dialog.close();
      refresh();
    };
    const [label, onclick] = error.status === 401 ? ["Sign in", signIn] : ["Try again", again];
    const offer = (error.status === 401 || (error.passing && again)) && label;
    fill(this.problem, text, offer && [" ", h("button", { type: "button", onclick }, offer)]);
  }

  async look() {
    this.reply = null;
    this.update();
    fill(this.preview, h("p.muted", "Making a dry run…"));
    try {
      this.reply = await call("Act", { ...this.request, dry_run: true }, this.stop.signal);
      fill(this.preview, dryRun(this.request.verb, this.reply));
    } catch (error) {
      fill(this.preview);
      this.complain(error, format.sentence("No dry run", error), () => {
        fill(this.problem);
        this.look();
      });
    }
    this.update();
  }

  async send() {
    if (this.confirm.disabled) return;
    const request = {
      ...this.request,
      note: this.note.value,
      confirm: this.reply && !this.unheld.input.checked ? this.reply.preview : "",
      override_audit: this.override.input.checked && !this.override.label.hidden,
    };
    this.sent = true;
    this.note.focus();
    this.update();
    fill(this.problem, h("span.muted", "Sent. It can no longer be cancelled."));
    try {
      notify(this.done(await call("Act", request)));
      this.dialog.close();
      refresh();
    } catch (error) {
      this.sent = false;
      this.fail(error);
    }
  }

  fail(error) {
    const unknown = error.passing && error.status !== 429;
    const text = format.sentence(unknown ? "It may or may not have been done" : "Not done", error);
    if (!this.dialog.open) return notify(text);
    this.complain(error, text);
    this.update();
    if (error.status === 409 && ["quarantine", "revoke"].includes(this.request.verb))
      this.unheld.label.hidden = false;
    if (this.previews && error.status !== 401) this.look();
  }
}

function button(text, action, kind = "") {
  const onclick = () => new Question({ label: text, ...action }).open();
  return h(`button.${kind}`, { type: "button", onclick }, `${text}…`);
}

export function revokeButton(text, title, selection, more = {}, caution = "") {
  const token = selection.writer
    ? ` The token of ${selection.writer} works until you remove it with cubbyctl.`
    : "";
  const action = {
    title,
    label: "Revoke",
    explanation: `${caution}The entries leave this server and the local caches that hold them. This cannot be undone.${token}`,
    request: { verb: "revoke", selection, ...more },
    done: (reply) => `Revoked ${reach(reply)}.${token}`,
  };
  return button(text, action, "risky");
}

const isEvidence = ({ write }) => write.made_by === "rebuild" && write.placed === "rival";
const writersOf = (entries) => [...new Set(entries.map((entry) => entry.write.writer))];

// `causes` are the writes that audits trace the fault to.
function writerButton(writer, causes, report = 0) {
  const blamed = writersOf(causes);
  const caution =
    blamed.length && !blamed.includes(writer)
      ? `Audits trace this fault to ${blamed.join(" and ")}, and not to ${writer}. `
      : "";
  const title = `Revoke all that ${writer} wrote`;
  return revokeButton(`Revoke writer ${writer}`, title, { writer }, { report }, caution);
}

// They act on the whole compile of `entry`, whose object is `compile`.
function compileButtons(entry, compile, report = 0) {
  const { write } = entry;
  const selection = { serial: entry.serial };
  const more = { report, whole_compile: true };
  const subject = `${write.source || write.key.slice(0, 12)} by ${write.writer}`;
  const one = (verb, text, explanation, done) =>
    button(text, {
      title: `${text} ${subject}`,
      explanation,
      request: { verb, selection, ...more },
      done,
    });
  const queued = () => "Queued for a worker. This page will show the outcome.";
  const states = [entry.state, compile.state];
  const canAudit = !compile.no_audit_because;
  return [
    states.includes("quarantined") &&
      one(
        "release",
        "Release",
        "The compile is served again, with its steps and what was built from them.",
        (reply) => `Released ${reach(reply)}.`,
      ),
    !isPointer(compile) &&
      ["served", "evicted"].includes(compile.state) &&
      one(
        "quarantine",
        "Quarantine",
        "The compile is not served until it is released, nor are its steps or what was built from them.",
        (reply) => `Quarantined ${reach(reply)}.`,
      ),
    canAudit &&
      compile.state !== "revoked" &&
      one(
        "audit",
        "Audit",
        "A worker compiles it again. If that proves it wrong, it is quarantined.",
        queued,
      ),
    canAudit &&
      write.placed !== "own" &&
      one(
        "rebuild",
        "Rebuild",
        "A worker compiles it again. What that confirms is released, and what it contradicts is replaced.",
        queued,
      ),
    states.some((state) => state !== "revoked") &&
      revokeButton("Revoke compile", `Revoke ${subject}`, selection, more),
  ];
}

const noAudit = ({ no_audit_because: reason }) =>
  reason && h("span.muted.no-audit", `No audit: ${reason}.`);

export function entryButtons(entry, compile, causes) {
  const { writer } = entry.write;
  if (isEvidence(entry)) return [];
  return [compileButtons(entry, compile), writerButton(writer, causes), noAudit(compile)];
}

// Until an audit has found the cause, it may be anyone with a part in a side that none confirms.
export function reportButtons({ report, sides, causes }) {
  const doubted = sides.filter((side) => !isEvidence(side) && !isConfirmed(side));
  const involved = new Set(doubted.flatMap((side) => [side.write.writer, ...side.step_writers]));
  const writers = causes.length ? writersOf(causes) : [...involved];
  return [
    compileButtons(sides[0], sides[0], report.number),
    writers.map((writer) => writerButton(writer, causes, report.number)),
    noAudit(sides[0]),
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
