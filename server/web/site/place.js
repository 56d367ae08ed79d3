// All that says what is shown is in the address, as in #/report/3?namespace=games, so links can be
// shared and the browser's Back works.
import { h } from "./dom.js";

export function place() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [page, subject = ""] = path.split("/");
  const options = Object.fromEntries(new URLSearchParams(query));
  return {
    path,
    page,
    subject,
    options,
    namespace: options.namespace || "",
    before: Number(options.before) || 0,
  };
}

// Stays in the namespace unless the options name another.
export function address(path, options = {}) {
  const given = Object.entries({ namespace: place().namespace, ...options }).filter(
    (pair) => pair[1],
  );
  return `#/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

export function link(path, options, ...children) {
  return h("a", { href: address(path, options) }, children);
}

export function refresh() {
  dispatchEvent(new Event("refresh"));
}

export function go(target) {
  if (location.hash === target) refresh();
  else location.hash = target;
}

// Links that set one option. `values` has pairs of a value and its label.
export function choice(option, current, values) {
  const { path, options } = place();
  const one = ([value, label]) => {
    const href = address(path, { ...options, before: "", [option]: value });
    return h("a", { href, ariaCurrent: value === current ? "true" : null }, label);
  };
  return h("nav.choice", values.map(one));
}

export function pager(next) {
  const { path, options, before } = place();
  const step = (label, to) =>
    h("a.button", { href: address(path, { ...options, before: to }) }, label);
  return (
    Boolean(before || next) &&
    h("nav.pager", before > 0 && step("Newest", 0), next > 0 && step("Older", next))
  );
}

export const pageRequest = () => ({
  before: place().before,
  limit: Number(place().options.limit) || 0,
});
