// All that says what is shown is in the address, as in #/report/3?namespace=games, so links can be
// shared and the browser's Back works.
import { field, h } from "./dom.js";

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
    after: Number(options.after) || 0,
    skip: Number(options.skip) || 0,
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
    const href = address(path, { ...options, before: 0, after: 0, skip: 0, [option]: value });
    return h("a", { href, ariaCurrent: value === current ? "true" : null }, label);
  };
  return h("nav.choice", values.map(one));
}

function step(label, to) {
  const { path, options } = place();
  return h("a.button", { href: address(path, { ...options, before: 0, after: 0, ...to }) }, label);
}

// `total` says how long the whole list is, as in "70 reports".
export function pager(next, previous = 0, total = "") {
  const { before, after } = place();
  const isFirst = after ? !previous : !before;
  return (
    Boolean(!isFirst || next || total) &&
    h(
      "nav.pager",
      h("span.muted.total", total),
      !isFirst && step("Newest", {}),
      previous > 0 && step("Newer", { after: previous }),
      next > 0 && step("Older", { before: next }),
    )
  );
}

// For a list that is not in the order of time.
export function skipPager(size, count, total = "") {
  const { skip } = place();
  return h(
    "nav.pager",
    h("span.muted.total", total),
    skip > 0 && step("Previous", { skip: Math.max(0, skip - size) }),
    skip + size < count && step("Next", { skip: skip + size }),
  );
}

// `after` is left out unless it is set, for the methods that page one way.
export const pageRequest = () => ({
  before: place().before,
  ...(place().after > 0 && { after: place().after }),
  limit: Number(place().options.limit) || 0,
});

// A field is an option's name, its label, and an input's properties or a list of choices.
export function searchForm(fields) {
  const { path, options } = place();
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    go(address(path, { ...options, before: 0, after: 0, skip: 0, ...Object.fromEntries(typed) }));
  };
  const one = ([name, label, more]) => {
    const value = options[name] || "";
    const option = (text) => h("option", { value: text, selected: text === value }, text || "any");
    return field(
      label,
      Array.isArray(more)
        ? h("select", { name }, more.map(option))
        : h("input", { ...more, name, value }),
    );
  };
  return h("form.search", { onsubmit }, fields.map(one), h("button.primary", "Search"));
}

// A mistake in a search shows below its form, where it can be mended.
export function showMistake(error) {
  if (error.status !== 400 && error.status !== 404) throw error;
  return h("p.problem", { role: "alert" }, `This search cannot be made: ${error.message}.`);
}
