// Runs at the end of the job, however that went. It writes the pack, finishes the uploads and
// publishes the build's summary, and never changes the job's result.
import { appendFileSync } from "node:fs";
import { annotate, print, run } from "./runner.mjs";

// A store that is kept also has the builds of earlier jobs. Without a daemon there is none at all.
function hasBuild({ hit, partial, miss, bypass, bypass_reasons: reasons, daemon }) {
  return hit + partial + miss + bypass > (reasons.no_daemon || 0) && !daemon.problem;
}

// There is none if all calls came from another job that shares the store.
function summaryOf(cubby) {
  try {
    return { text: run(cubby, "summary"), markdown: run(cubby, "summary", "--format", "markdown") };
  } catch (error) {
    console.log(error.message);
    return null;
  }
}

function addToJobSummary(markdown) {
  if (process.env.GITHUB_STEP_SUMMARY) appendFileSync(process.env.GITHUB_STEP_SUMMARY, markdown);
}

function report(cubby) {
  const stats = JSON.parse(run(cubby, "stats", "--json"));
  const figures = run(cubby, "stats");
  print(figures);
  const faults = Object.entries(stats.faults);
  if (faults.length)
    annotate("warning", `Caching met faults: ${faults.map((fault) => fault.join(" ")).join(", ")}`);
  const summary = hasBuild(stats) && summaryOf(cubby);
  if (summary) print(`\n${summary.text}`);
  addToJobSummary(summary ? summary.markdown : "### Cubby\n");
  addToJobSummary(`\n<details><summary>cubby stats</summary>\n\n~~~\n${figures}~~~\n\n</details>\n`);
}

// A job that has compiled nothing leaves the pack as it is, and not empty.
function exportPack(cubby, pack) {
  try {
    const { hit, partial, miss } = JSON.parse(run(cubby, "stats", "--json"));
    if (hit + partial + miss) process.stdout.write(run(cubby, "export", pack, "--used"));
  } catch (error) {
    annotate("warning", error.message);
  }
}

const cubby = process.env.STATE_cubby;
try {
  if (cubby) {
    if (process.env.STATE_pack) exportPack(cubby, process.env.STATE_pack);
    // The daemon forgets the server's last error when it stops. Only then do the figures have all
    // failed uploads, and reading them starts a daemon again.
    const lastError = JSON.parse(run(cubby, "stats", "--json")).remote.last_error;
    if (lastError) console.log(`Last error  ${lastError}`);
    // A runner's disk may not outlive the job, so uploads get more time than by default.
    if (!process.env.CUBBY_STOP_TIMEOUT) process.env.CUBBY_STOP_TIMEOUT = "5min";
    const left = JSON.parse(run(cubby, "stop", "--json")).pending_entries;
    if (left) annotate("warning", `${left} entries were not uploaded, and stay in the cache folder`);
    try {
      report(cubby);
    } finally {
      process.env.CUBBY_STOP_TIMEOUT = "0";
      run(cubby, "stop");
    }
  }
} catch (error) {
  annotate("warning", error.message);
}
