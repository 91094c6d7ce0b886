// Every request of the page, and why one failed.

const tokenKey = "nsd-token";
const patienceMs = 10_000;

// The page shows the namespace in its own address, as in /ui/?namespace=NAME, or else the token's.
export const askedNamespace = new URLSearchParams(location.search).get("namespace") || null;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

// A Failure is a request that failed. Its code is the server's, if that refused it.
export class Failure extends Error {
  constructor(headline, message, code) {
    super(message);
    Object.assign(this, { headline, code });
  }
}

// serverTime is the server's clock at its last reply. Ages count from it, as the browser's may be wrong.
export let serverTime = Date.now();

async function request(path, { headers, signal, limitMs = patienceMs }) {
  const timeout = AbortSignal.timeout(limitMs);
  try {
    const response = await fetch(`../${path}`, { headers, cache: "no-store", signal: AbortSignal.any([timeout, signal].filter(Boolean)) });
    serverTime = Date.parse(response.headers.get("Date")) || Date.now();
    return { response, text: await response.text() };
  } catch {
    signal?.throwIfAborted();
    throw new Failure("This server does not answer.", timeout.aborted ? `no reply in ${limitMs / 1000} s` : "the connection failed");
  }
}

export function parseOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

// decode returns the text of a payload or a key's value.
export const decode = (base64) => new TextDecoder().decode(Uint8Array.from(atob(base64 ?? ""), (char) => char.charCodeAt(0)));

function failureOf({ status, statusText, headers }, text) {
  const { code, message } = parseOrNull(text)?.error ?? {};
  if (typeof code !== "string") return new Failure("A proxy answered in place of the server.", `HTTP ${status} ${statusText}`.trim());
  if (code === "unavailable" && headers.has("WWW-Authenticate")) {
    return new Failure("This server does not know the token.", "it is wrong or new, and with no quorum the server cannot tell which", "unknown_token");
  }
  return new Failure(code === "unavailable" ? "This server is unavailable." : "This server refuses the request.", message, code);
}

// ping needs no token and no quorum, so a server that is slow to answer it has stopped.
export async function ping(limitMs) {
  const { response, text } = await request("livez", { limitMs });
  if (!response.ok) throw failureOf(response, text);
}

// get returns the reply of a route under /v1.
export async function get(path, query = {}, signal = undefined) {
  const headers = {};
  if (token.get()) {
    // A header is bytes, and the server's token is UTF-8.
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token.get()))}`;
  }
  const { response, text } = await request(`v1/${path}?${new URLSearchParams(query)}`, { headers, signal });
  const reply = response.ok && parseOrNull(text);
  if (!reply) throw failureOf(response, text);
  return reply;
}

// read asks for the server's own copy of the namespace, which needs no quorum and costs the leader nothing.
export const read = (path, query, signal) =>
  get(path, { ...query, ...(askedNamespace && { namespace: askedNamespace }), stale: true }, signal);

// orNone turns the refusal of something that is not there, cannot be, or needs a later format into null.
export function orNone(error) {
  if (["not_found", "bad_request", "too_large", "conflict"].includes(error.code)) return null;
  throw error;
}

// pages yields the pages of a list, as large as they come.
export async function* pages(path, query = {}, signal = undefined) {
  let cursor;
  do {
    const page = await read(path, { ...query, limit: 10_000, ...(cursor && { cursor }) }, signal);
    yield page;
    cursor = page.next;
  } while (cursor);
}
