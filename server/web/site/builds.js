// The list of builds, one build, and two side by side.
import { call } from "./api.js";
import { buildCards } from "./build.js";
import { card, empty, fill, h, table } from "./dom.js";
import * as format from "./format.js";
import { address, link, searchForm, skipPager } from "./place.js";

const USUAL_PAGE = 50;
const LARGEST_PAGE = 500;
const AGAIN_MS = 5e3;
// A build has no end that the server could see. One that has been quiet for so long is likely over.
const QUIET_MS = 600e3;
const SEARCH = [
  ["job", "CI job or name", { placeholder: "any part of it" }],
  ["commit", "Commit", {}],
  ["runner", "Runner", {}],
];
const DOWNLOADS = [
  ["html", "Page", "html"],
  ["trace", "Trace for Perfetto", "trace.json"],
  ["json", "JSON", "json"],
];

const nameOf = (build) => build.name || "single calls";
const buildLink = (build) => link(`build/${build.id}`, {}, nameOf(build));

// `chosen` is the build that waits for a second one to be compared with.
function compareButton(build, chosen, options) {
  if (!chosen) {
    const href = address("builds", { ...options, compare: build.id });
    return h("a.button", { href }, "Compare…");
  }
  if (chosen.id === build.id) return format.badge("chosen");
  const [before, after] = [chosen, build].sort((a, b) => a.started_ms - b.started_ms);
  const href = address(`comparison/${before.id}`, { with: after.id });
  return h("a.button", { href }, "Compare");
}

function buildTable(builds, chosen, options) {
  const only = (name, value, text) => value && link("builds", { [name]: value }, text);
  const cached = (build) => build.calls - build.bypasses;
  const rate = (build) => (cached(build) ? format.percent(build.hits / cached(build)) : "–");
  return table(
    builds,
    ["Started", (build) => format.time(build.started_ms)],
    ["Build", buildLink, "free.roomy"],
    ["Commit", (build) => only("commit", build.commit, format.hash(build.commit))],
    ["Runner", (build) => only("runner", build.runner, build.runner), "free"],
    ["Sent by", (build) => build.writer],
    ["Calls", (build) => format.number(build.calls), "number"],
    ["Hit rate", rate, "number"],
    ["Took", (build) => format.duration(build.ended_ms - build.started_ms), "number"],
    ["Saved", (build) => format.duration(build.saved_ms), "number"],
    ["", (build) => compareButton(build, chosen, options), "number"],
  );
}

export async function buildsPage({ options, skip }) {
  const { job = "", commit = "", runner = "", cause = "", compare } = options;
  const limit = Math.min(Number(options.limit) || USUAL_PAGE, LARGEST_PAGE);
  const { builds, total } = await call("Builds", { job, commit, runner, cause, skip, limit });
  const chosen = compare && (await call("Builds", { id: compare })).builds[0];
  const searches = job || commit || runner || cause;
  const nothing = searches || total ? "No build matches." : "No build has been sent.";
  const content = [
    h("div.heading", h("h1", "Builds")),
    card(null, searchForm(SEARCH)),
    card(
      null,
      cause &&
        h(
          "p",
          `Only builds with this cause: ${format.cause(cause)}. `,
          link("builds", { ...options, cause: "", skip: 0 }, "Show all"),
        ),
      chosen &&
        h(
          "p",
          ["Choose the build to compare with ", buildLink(chosen), ", or "],
          [link("builds", { ...options, compare: "" }, "cancel"), "."],
        ),
      builds.length ? buildTable(builds, chosen, options) : empty(nothing),
      total > 0 && skipPager(limit, total, format.count(total, "build", "builds")),
    ),
  ];
  return { title: "Builds", content, againMs: AGAIN_MS };
}

function downloadButton(build, [name, label, extension]) {
  const save = ({ text }) => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    h("a", { href, download: `build-${build.id}.${extension}` }).click();
    URL.revokeObjectURL(href);
  };
  const fail = (error) =>
    fill(document.getElementById("unsaved"), format.sentence("Not downloaded", error));
  const onclick = () => call("GetBuild", { id: build.id, format: name }).then(save, fail);
  return h("button", { onclick }, label);
}

export async function buildPage({ subject }) {
  const { build, page } = await call("GetBuild", { id: subject });
  const content = [
    h(
      "div.heading",
      h("h1", `Build: ${page.title}`),
      h(
        "div.buttons",
        compareButton(build, null, {}),
        DOWNLOADS.map((download) => downloadButton(build, download)),
      ),
    ),
    h("p.problem", { id: "unsaved", role: "alert" }),
    buildCards(page),
  ];
  const mayGoOn = Date.now() - build.ended_ms < QUIET_MS;
  return { title: page.title, content, againMs: mayGoOn ? AGAIN_MS : 0 };
}

export async function comparisonPage({ subject, options }) {
  const request = { before: subject, after: options.with || "" };
  const { before, after, page } = await call("CompareBuilds", request);
  const content = [
    h("div.heading", h("h1", "Comparison", h("small", buildLink(before), " and ", buildLink(after)))),
    buildCards(page),
  ];
  return { title: "Comparison", content };
}
