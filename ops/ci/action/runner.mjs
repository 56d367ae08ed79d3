// How a step talks to GitHub's runner, and starts programs. No text passes through a shell.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";

export function input(name) {
  return (process.env[`INPUT_${name.toUpperCase()}`] || "").trim();
}

// The delimiter keeps a line break in a value from starting another assignment.
function assign(file, name, value) {
  const delimiter = randomUUID();
  appendFileSync(file, `${name}<<${delimiter}\n${value}\n${delimiter}\n`);
}

// For this step and all later ones.
export function setVariable(name, value) {
  process.env[name] = value;
  assign(process.env.GITHUB_ENV, name, value);
}

export function addToPath(folder) {
  process.env.PATH = `${folder}:${process.env.PATH}`;
  appendFileSync(process.env.GITHUB_PATH, `${folder}\n`);
}

// The post step gets it as the variable STATE_NAME.
export function saveState(name, value) {
  assign(process.env.GITHUB_STATE, name, value);
}

// The runner would take a line that starts with "::", as a source's name may, for a command.
export function print(text) {
  const token = randomUUID();
  process.stdout.write(`::stop-commands::${token}\n${text}::${token}::\n`);
}

// The level is "warning" or "error".
export function annotate(level, message) {
  console.log(`::${level} title=Cubby::${message.replace(/[%\r\n]/g, encodeURIComponent)}`);
}

// Returns the program's output. On failure, the error has its messages, and that in `stdout`.
export function run(program, ...args) {
  const result = spawnSync(program, args, { encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] });
  if (result.error) throw new Error(`cannot run ${program}: ${result.error.code}`);
  if (result.status === 0) return result.stdout;
  const message = result.stderr.trim() || `${program} ended with ${result.signal || result.status}`;
  throw Object.assign(new Error(message), { stdout: result.stdout });
}
