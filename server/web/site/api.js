// Calls to the server. The session's secret stays in this origin's storage, which other ports of
// the host cannot read, though they get the cookie.
import { place } from "./place.js";

const SECRET = "cubby-secret";

async function send(method, path, headers, body) {
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, body });
  } catch (error) {
    throw new Error("the server cannot be reached");
  }
  const reply = await response
    .json()
    .catch(() => ({ error: `the server answered ${response.status}` }));
  if (reply.error) throw Object.assign(new Error(reply.error), { status: response.status, reply });
  return reply;
}

const proof = () => ({ "X-Cubby-Secret": localStorage.getItem(SECRET) || "" });

export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("that is not a token");
  const session = await send("POST", "session", { Authorization: `Bearer ${token}` });
  localStorage.setItem(SECRET, session.secret);
  return session;
}

export async function signOut() {
  await send("DELETE", "session", proof());
  localStorage.removeItem(SECRET);
}

export const wasSignedIn = () => localStorage.getItem(SECRET) !== null;

// A server without tokens gives a session to whoever asks.
export async function currentSession() {
  try {
    return await send("GET", "session", proof());
  } catch (error) {
    if (error.status === 401 && !error.reply.needs_token) return signIn("none");
    throw error;
  }
}

export function call(method, request = {}) {
  const headers = { ...proof(), "Content-Type": "application/json" };
  return send(
    "POST",
    method,
    headers,
    JSON.stringify({ instance_name: place().namespace, ...request }),
  );
}

export function evidenceAddress(hash, name) {
  const query = new URLSearchParams({ instance_name: place().namespace, name });
  return `api/evidence/${encodeURIComponent(hash)}?${query}`;
}
