// The frame around every page, and signing in.
import { currentSession, signIn, signOut, wasSignedIn } from "./api.js";
import { buildPage, buildsPage, comparisonPage } from "./builds.js";
import { card, field, fill, h } from "./dom.js";
import { entriesPage, entryPage, exposurePage, writePage } from "./entries.js";
import { runnersPage } from "./fleet.js";
import { decisionPage, logPage } from "./log.js";
import { overviewPage } from "./overview.js";
import { address, go, link, place, refresh } from "./place.js";
import { redraw } from "./redraw.js";
import { reportPage, reportsPage } from "./reports.js";

const RETRY_MS = 2e3;

const TABS = [
  ["", "Overview"],
  ["builds", "Builds"],
  ["reports", "Reports"],
  ["entries", "Entries"],
  ["log", "Audit log"],
];

const PAGES = new Map([
  ["", { tab: "", build: overviewPage }],
  ["runners", { tab: "", build: runnersPage }],
  ["builds", { tab: "builds", build: buildsPage }],
  ["build", { tab: "builds", build: buildPage }],
  ["comparison", { tab: "builds", build: comparisonPage }],
  ["reports", { tab: "reports", build: reportsPage }],
  ["report", { tab: "reports", build: reportPage }],
  ["entries", { tab: "entries", build: entriesPage }],
  ["entry", { tab: "entries", build: entryPage }],
  ["write", { tab: "entries", build: writePage }],
  ["exposure", { tab: "entries", build: exposurePage }],
  ["decision", { tab: "log", build: decisionPage }],
  ["log", { tab: "log", build: logPage }],
]);

const header = document.getElementById("top");
const main = document.getElementById("page");
const outage = document.getElementById("outage");
let latest = 0; // An answer that comes after a later page was asked for is dropped.
let timer = 0;
let drawn = null; // The address whose page is shown, unless that is an error or the sign-in.

const brand = () =>
  h("a.brand", { href: address("") }, h("img", { src: "icon.svg", alt: "" }), "Cubby");

function namespaceChoice(session, tab) {
  const current = place().namespace || "default";
  const option = (name) => h("option", { value: name, selected: name === current }, name);
  const onchange = (event) => go(address(tab, { namespace: event.target.value }));
  return field(
    "Namespace",
    h("select", { name: "namespace", onchange }, session.namespaces.map(option)),
  );
}

function frame(session, tab) {
  const one = ([path, label]) =>
    h("a", { href: address(path), ariaCurrent: path === tab ? "page" : null }, label);
  const leave = () => signOut().then(refresh, refresh);
  return [
    brand(),
    h("nav", TABS.map(one)),
    session.namespaces.length > 1 && namespaceChoice(session, tab),
    session.needs_token
      ? [h("span.who", session.name), h("button", { onclick: leave }, "Sign out")]
      : h("span.badge.warn", "No tokens: everyone is an admin"),
  ];
}

function signInPage() {
  const token = h("input", {
    type: "password",
    name: "token",
    required: true,
    autocomplete: "current-password",
  });
  const problem = h("p.problem", { role: "alert" }, wasSignedIn() && "The session has ended.");
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim()).then(refresh, (error) =>
      fill(problem, `Not signed in: ${error.message}.`),
    );
  };
  const hint = h(
    "p.muted",
    "To get one: ",
    h("code", "cubbyctl token add NAME --role admin --file FILE"),
  );
  const form = h("form", { onsubmit }, field("Admin token", token), h("button.primary", "Sign in"));
  return h("div.sign-in", card(null, h("h1", "Sign in"), form, problem, hint));
}

function failurePage(error) {
  return card(
    null,
    h("h1", error.status === 404 ? "Not found" : "This page cannot be shown"),
    h("p.problem", { role: "alert" }, `Cause: ${error.message}.`),
    error.passing && h("p.muted", "It will show as soon as the server answers."),
    h("p", link("", {}, "Go to the overview")),
  );
}

async function build() {
  const page = PAGES.get(place().page);
  let top = brand();
  try {
    const session = await currentSession();
    if (
      !place().namespace &&
      session.namespaces.length &&
      !session.namespaces.includes("default")
    ) {
      history.replaceState(
        null,
        "",
        address(place().path, { ...place().options, namespace: session.namespaces[0] }),
      );
    }
    top = frame(session, page && page.tab);
    if (!page) throw Object.assign(new Error("there is no such page"), { status: 404 });
    return { top, ...(await page.build(place())) };
  } catch (error) {
    if (error.status === 401)
      return { top: brand(), title: "Sign in", content: signInPage(), error };
    const againMs = error.passing ? RETRY_MS : 0;
    return { top, title: "Error", content: failurePage(error), error, againMs };
  }
}

// A page may ask to be built again after `againMs`. That waits while someone is in the middle of
// something.
function plan(againMs) {
  const tick = () => {
    const busy =
      document.hidden || document.querySelector("dialog, select:focus") || String(getSelection());
    if (busy) plan(againMs);
    else show(true);
  };
  timer = againMs && setTimeout(tick, againMs);
}

// `unasked` is for a page that keeps itself up to date.
async function show(unasked = false) {
  const turn = ++latest;
  clearTimeout(timer);
  main.ariaBusy = String(!unasked);
  const { top, title, content, againMs, error } = await build();
  if (turn !== latest) return;
  main.ariaBusy = "false";
  const stays = drawn === location.hash;
  const isStale = stays && error && error.passing;
  fill(outage, isStale && `This page may be out of date: ${error.message}. Trying again…`);
  if (isStale) return plan(againMs);
  document.title = `${title} · Cubby`;
  redraw(header, top, stays);
  redraw(main, content, stays && !error);
  drawn = error ? null : location.hash;
  const token = main.querySelector("[name=token]");
  if (token) token.focus();
  plan(againMs);
}

addEventListener("hashchange", () => {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  show().then(() => scrollTo(0, 0));
});
addEventListener("refresh", () => show());
show();
