// Runs at the end of the job, however that went. It writes the pack, finishes the uploads and
// prints the figures, and never changes the job's result.
import { appendFileSync } from "node:fs";
import { annotate, run } from "./runner.mjs";

function report(cubby) {
  const figures = run(cubby, "stats");
  process.stdout.write(figures);
  if (process.env.GITHUB_STEP_SUMMARY)
    appendFileSync(process.env.GITHUB_STEP_SUMMARY, `### Cubby\n\n~~~\n${figures}~~~\n`);
  const faults = Object.entries(JSON.parse(run(cubby, "stats", "--json")).faults);
  if (faults.length)
    annotate("warning", `Caching met faults: ${faults.map((fault) => fault.join(" ")).join(", ")}`);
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
    report(cubby);
    process.env.CUBBY_STOP_TIMEOUT = "0";
    run(cubby, "stop");
  }
} catch (error) {
  annotate("warning", error.message);
}
