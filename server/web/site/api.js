// Calls to the server. The session's secret stays in this origin's storage, which other ports of
// the host cannot read, though they get the cookie.
import { place } from "./place.js";

const SECRET = "cubby-secret";

// An error is `passing` if the same request may work later.
async function send(method, path, headers, body, signal) {
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, body, signal });
  } catch (error) {
    throw Object.assign(new Error("the server cannot be reached"), { passing: true });
  }
  const { status } = response;
  const reply = await response.json().catch(() => null);
  if (reply && !reply.error && response.ok) return reply;
  const message = (reply && reply.error) || `the server answered ${status}, without its data`;
  throw Object.assign(new Error(message), {
    status,
    reply: reply || {},
    passing: !reply || status === 429 || status >= 500,
  });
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
    if (error.status === 401 && error.reply.needs_token === false) return signIn("none");
    throw error;
  }
}

export function call(method, request = {}, signal = null) {
  const headers = { ...proof(), "Content-Type": "application/json" };
  return send(
    "POST",
    method,
    headers,
    JSON.stringify({ instance_name: place().namespace, ...request }),
    signal,
  );
}

export function evidenceAddress(hash, name) {
  const query = new URLSearchParams({ instance_name: place().namespace, name });
  return `api/evidence/${encodeURIComponent(hash)}?${query}`;
}
