// Installs and starts Cubby, and points the job's builds to it. ../cubby.gitlab-ci.yml does the
// same for GitLab, and tests/e2e/ci_jobs.bats holds the two together.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { homedir, machine } from "node:os";
import { join, resolve } from "node:path";
import { addToPath, annotate, input, run, saveState, setVariable } from "./runner.mjs";

const LAUNCHERS = [
  "CMAKE_C_COMPILER_LAUNCHER",
  "CMAKE_CXX_COMPILER_LAUNCHER",
  "CMAKE_CUDA_COMPILER_LAUNCHER",
  "CMAKE_HIP_COMPILER_LAUNCHER",
  "FLASHINFER_CXX_LAUNCHER",
  "FLASHINFER_NVCC_LAUNCHER",
];
const env = process.env;

function find(program, ...furtherFolders) {
  const folders = [...env.PATH.split(":"), ...furtherFolders];
  return folders.map((folder) => resolve(folder, program)).find(existsSync);
}

// curl follows the proxy variables, and fetch does not. But CUDA's images have no curl.
async function download(url, file) {
  if (find("curl")) {
    run("curl", "--fail", "--silent", "--show-error", "--location", "--globoff", "--retry", "3",
      "--output", file, "--url", url);
    return;
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the archive's URL returned error ${response.status}`);
  writeFileSync(file, Buffer.from(await response.arrayBuffer()));
}

async function install(archive, sha256, folder) {
  const isUrl = /^https?:\/\//.test(archive);
  const file = isUrl ? join(folder, "archive.tar.gz") : resolve(archive);
  if (isUrl) await download(archive, file);
  const digest = createHash("sha256").update(readFileSync(file)).digest("hex");
  if (sha256 && sha256.replace(/^sha256:| .*/g, "").toLowerCase() !== digest)
    throw new Error(`the archive's SHA-256 is ${digest}, and not ${sha256}`);

  const prefix = join(folder, "release");
  mkdirSync(prefix);
  run("tar", "-xzf", file, "-C", prefix, "--strip-components=1", "--no-same-owner");
  if (!existsSync(join(prefix, "bin/cubby"))) throw new Error("the archive has no bin/cubby");
  try {
    process.stdout.write(run(join(prefix, "bin/cubby"), "--version"));
  } catch (cause) {
    throw new Error(`the archive's cubby does not run; is it for this processor, ${machine()}?`, { cause });
  }
  addToPath(join(prefix, "bin"));
}

// PYTORCH_NVCC replaces the compiler, also in PyTorch for ROCm. So it must name the one that
// PyTorch would have found, and stays unset where that could be either of two.
function pytorchCompiler() {
  const cuda = env.CUDA_HOME || env.CUDA_PATH;
  const rocm = env.ROCM_HOME || env.ROCM_PATH;
  const candidates = cuda || rocm
    ? [cuda && `${cuda}/bin/nvcc`, rocm && `${rocm}/bin/hipcc`]
    : [find("nvcc", "/usr/local/cuda/bin"), find("hipcc", "/opt/rocm/bin")];
  const found = candidates.filter(Boolean);
  return env.PYTORCH_NVCC || (found.length === 1 ? found[0] : "");
}

function setVariables(folder) {
  // A store that outlived the job would carry a pull request's entries into main's builds.
  const store = env.CUBBY_DIR || join(folder, "store");
  setVariable("CUBBY_DIR", store.startsWith("~/") ? store : resolve(store));
  setVariable("CUBBY_PATHS", env.CUBBY_PATHS || "relative");
  for (const name of LAUNCHERS) setVariable(name, "cubby");
  const compiler = pytorchCompiler();
  if (compiler) setVariable("PYTORCH_NVCC", `cubby ${compiler}`);
  console.log(`PYTORCH_NVCC is ${env.PYTORCH_NVCC || "not set; for PyTorch, set CUDA_HOME or ROCM_HOME first"}`);
}

// GitHub gives no ID token to a fork's pull request, whatever the workflow asks for.
function isFromFork() {
  if (env.GITHUB_EVENT_NAME !== "pull_request" || !env.GITHUB_EVENT_PATH) return false;
  const { head, base } = JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, "utf8")).pull_request;
  return !head.repo || head.repo.id !== base.repo.id;
}

// Any other job that has forgotten the permission would stay green, and never share a result.
function warnIfAnonymous(checks) {
  if (checks.includes("with the role anonymous") && checks.includes("id-token: write") && !isFromFork())
    annotate("warning", "This job only reads. To sign in, give it 'permissions: id-token: write'.");
}

function start(required) {
  // The figures at the end are to be this job's, also in a store that was restored.
  run("cubby", "stats", "--zero");
  saveState("cubby", find("cubby"));
  try {
    const checks = run("cubby", "start");
    process.stdout.write(checks);
    warnIfAnonymous(checks);
  } catch (error) {
    process.stdout.write(error.stdout || "");
    if (required) throw error;
    annotate("warning", error.message);
  }
}

// A job that has a remote, or keeps its own store, needs no pack unless it names one.
function packPath(keepsStore) {
  if (input("pack")) return resolve(input("pack").replace(/^~(?=\/)/, homedir));
  if (keepsStore || JSON.parse(run("cubby", "stats", "--json")).remote.url) return "";
  return join(env.RUNNER_TEMP, "cubby.pack");
}

// A pack that is refused costs only hits, and the job's own replaces it.
function importPack(pack) {
  saveState("pack", pack);
  if (!existsSync(pack)) {
    console.log(`There is no pack yet. For later jobs to hit, let actions/cache keep ${pack}`);
    return;
  }
  try {
    process.stdout.write(run("cubby", "import", pack));
  } catch (error) {
    annotate("warning", error.message);
  }
}

async function main() {
  if (process.platform !== "linux") throw new Error("Cubby runs only on Linux");
  const required = input("required").toLowerCase() || "true";
  if (!["true", "false"].includes(required))
    throw new Error(`'required' is '${required}', and must be true or false`);
  const folder = mkdtempSync(join(env.RUNNER_TEMP, "cubby-"));
  if (input("archive")) await install(input("archive"), input("sha256"), folder);
  else if (input("sha256")) throw new Error("a SHA-256 is given, but no archive");
  else if (!find("cubby")) throw new Error("cubby is not on PATH, and no archive is given");
  const keepsStore = Boolean(env.CUBBY_DIR);
  setVariables(folder);
  start(required === "true");
  const pack = packPath(keepsStore);
  if (pack) importPack(pack);
}

main().catch((error) => {
  annotate("error", error.cause ? `${error.message}: ${error.cause.message}` : error.message);
  process.exitCode = 1;
});
