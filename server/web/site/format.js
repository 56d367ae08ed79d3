// Numbers, times and the server's fixed words, for people.
import { h } from "./dom.js";

export const number = (value) => value.toLocaleString("en-US");
export const count = (value, one, many) => `${number(value)} ${value === 1 ? one : many}`;
export const entries = (value) => count(value, "entry", "entries");
// A message may start with a name, so it gets words before it rather than a capital.
export const sentence = (start, error) => `${start}: ${error.message}.`;
export const percent = (share) => `${(share * 100).toFixed(1)}%`;
export const time = (ms) =>
  ms ? `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")}Z` : "";
export const hash = (text) => text && h("code.hash", { title: text }, text.slice(0, 12));

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  while (bytes >= 1024 ** (unit + 1) && unit + 1 < units.length) unit++;
  return `${(bytes / 1024 ** unit).toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

export function durationUnit(ms) {
  return ms >= 3600e3 ? [3600e3, "h"] : ms >= 60e3 ? [60e3, "min"] : [1e3, "s"];
}

export function duration(ms) {
  const [unit, name] = durationUnit(ms);
  return `${number(Math.round((ms / unit) * 10) / 10)} ${name}`;
}

// Quoted as for a shell, so that each word's ends show.
export function command(words) {
  const quote = (word) =>
    /^[\w+=/.,:@%-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
  return words.map(quote).join(" ");
}

// The client's entries number their files, and keep the compiler's messages in their body.
export function fileName(name) {
  const numbered = /^file\.(\d{6})\./.exec(name);
  if (numbered) return `output ${Number(numbered[1]) + 1}`;
  return name === "cubby.result" ? "messages" : name;
}

// A name that is not listed stands for itself.
const naming = (labels) => {
  const known = new Map(Object.entries(labels));
  return (name) => known.get(name) || name;
};

// As in client/base/cause.c.
const BYPASSES = {
  link: "linking",
  no_object: "makes no object",
  stream: "reads or writes a stream",
  unsupported_option: "option that cannot be cached",
  unknown_compiler: "unknown compiler",
  compile_error: "compile error",
  disabled: "disabled",
  no_daemon: "no local daemon",
  no_observation: "observation is refused",
  interrupted: "interrupted",
  no_room: "no room for temporary files",
  internal_error: "internal error",
};

export const isBypass = (name) => Object.keys(BYPASSES).includes(name);
export const cause = naming({
  first_compile: "first compile",
  source_changed: "source changed",
  header_changed: "header or other input changed",
  flags_changed: "flags changed",
  environment_changed: "environment changed",
  toolchain_changed: "toolchain changed",
  architectures_changed: "GPU architectures changed",
  path_in_object: "a path reaches the object",
  time_macro: "uses the date or time",
  cannot_store: "result could not be stored",
  not_in_store: "not in the store",
  verified: "hit compiled again: the same",
  disproved: "hit compiled again: different",
  recache: "compiled again by request",
  slow_remote: "server too slow to wait for",
  key_changed: "another part of the key changed",
  ...BYPASSES,
});

export const verdict = naming({
  corruption: "Corruption",
  nondeterministic: "Non-deterministic compile",
  missed_input: "The key missed an input",
  tampering: "Suspected tampering",
  unknown: "Cause unknown",
});

export const trigger = naming({
  conflict: "two results for one key",
  corruption: "digest mismatch",
  audit: "server's audit",
  verify: "client's recompile",
  developer: "developer's report",
});

export const madeBy = naming({
  client: "the writer's machine",
  worker: "a worker",
  upstream: "the upstream",
  rebuild: "a worker, for an audit",
});

export const outcome = naming({ other_key: "gives another key" });

const tone = naming({
  served: "good",
  confirmed: "good",
  resolved: "good",
  same: "good",
  open: "warn",
  unusual: "warn",
  pending: "warn",
  disproved: "bad",
  quarantined: "warn",
  nondeterministic: "warn",
  missed_input: "warn",
  revoked: "bad",
  differs: "bad",
  other_key: "bad",
  tampering: "bad",
  corruption: "bad",
});

export function toneOf(name) {
  return tone(name) === name ? "plain" : tone(name);
}

export function badge(name, label = name) {
  return h(`span.badge.${toneOf(name)}`, label);
}
