// Builds elements. A string only ever becomes a text node, so users' text stays text.

// Control characters would be invisible, and direction marks could make a name read as another.
// eslint-disable-next-line no-control-regex
const UNSEEN = /[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  return String(text).replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0);
    return (code < 0x100 ? "\\x" : "\\u") + code.toString(16).padStart(code < 0x100 ? 2 : 4, "0");
  });
}

// Children nest in arrays. Those that are null, undefined, false or "" are left out.
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(printable(child));
  }
  return element;
}

// h("td.number", {title: "…"}, "12"). The properties may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const first = children[0];
  element.classList.add(...classes.filter(Boolean));
  if (first && first.constructor === Object) {
    const { style, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  return fill(element, children);
}

export function card(title, ...children) {
  return h("section.card", title && h("h2", title), children);
}

export function empty(text) {
  return h("p.empty", text);
}

// Takes pairs of a name and a value, and leaves out those without a value.
export function facts(...pairs) {
  return h(
    "dl",
    pairs.filter((pair) => pair[1]).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

// A column is its heading, a function from a row to the cell's content, and maybe a class.
export function table(rows, ...columns) {
  const heading = ([name, , kind = ""]) => h(`th.${kind}`, { scope: "col" }, name);
  const line = (row) =>
    h(
      "tr",
      columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(row))),
    );
  return h(
    "div.scroll",
    h("table", h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line))),
  );
}

export function field(label, input) {
  return h("label", h("span", label), input);
}
