// Draws a part of the page anew, without taking from the reader what they had done in it.
import { fill } from "./dom.js";

const CONTROLS = "a[href], button, input, select, summary";
const SCROLLING = ".scroll, .tall, dd";

const all = (root, selector) => [...root.querySelectorAll(selector)];
const labelOf = (control) => `${control.tagName} ${control.name || control.textContent}`;

// Returns a function that puts the focus on the same control, or else on the one in its place.
function noteFocus(root, stays) {
  const focused = document.activeElement;
  const controls = all(root, CONTROLS);
  const index = controls.indexOf(focused);
  if (index < 0) return () => {};
  const label = labelOf(focused);
  const alike = (list) => list.filter((control) => labelOf(control) === label);
  const nth = alike(controls).indexOf(focused);
  return () => {
    const now = all(root, CONTROLS);
    const same = alike(now);
    const sameLink = focused.href && same.filter((control) => control.href === focused.href);
    const target =
      (sameLink && sameLink.length === 1 && sameLink[0]) ||
      same[Math.min(nth, same.length - 1)] ||
      (stays && now[Math.min(index, now.length - 1)]) ||
      root;
    target.focus({ preventScroll: true });
  };
}

// Returns a function that gives the new elements the old ones' values of a property.
function noteEach(root, selector, property) {
  const values = all(root, selector).map((element) => element[property]);
  return (within) =>
    all(within, selector).forEach((element, i) => {
      if (i < values.length) element[property] = values[i];
    });
}

// `stays` says that it is the same page as before.
export function redraw(root, content, stays) {
  const fresh = fill(root.cloneNode(false), content);
  if (stays) noteEach(root, "details", "open")(fresh);
  // What has not changed keeps its selection, and is not read out again.
  if (stays && fresh.isEqualNode(root)) return;
  const kept = stays
    ? [
        noteEach(root, "input", "value"),
        noteEach(root, SCROLLING, "scrollTop"),
        noteEach(root, SCROLLING, "scrollLeft"),
      ]
    : [];
  const refocus = noteFocus(root, stays);
  fill(root, [...fresh.childNodes]);
  kept.forEach((restore) => restore(root));
  refocus();
}
