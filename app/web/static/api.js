// Calls the HTTP API with the session's cookie.

export const API = "/api/v1";
export const { user, role, csrf } = document.body.dataset;

const PASSING_STATUSES = [0, 408, 423, 429, 502, 503, 504];
const PATIENCE_MS = 600_000;

export class ApiError extends Error {
  /** Status 0 means that no answer came. */
  constructor(status, text = "") {
    let detail = status ? `The server answered ${status}.` : "The server is not answering.";
    try {
      detail = JSON.parse(text).detail ?? detail;
    } catch {
      // a proxy's own page
    }
    super(detail);
    this.status = status;
    this.mayPass = PASSING_STATUSES.includes(status);
  }
}

/** A body is sent as JSON, unless it is a form's URLSearchParams. */
export async function request(method, path, body, headers = {}) {
  if (body && !(body instanceof URLSearchParams)) {
    body = JSON.stringify(body);
    headers = { "Content-Type": "application/json", ...headers };
  }
  if (csrf) headers = { "X-CSRF-Token": csrf, ...headers };
  const response = await fetch(API + path, { method, body, headers }).catch(() => {
    throw new ApiError(0);
  });
  const here = location.pathname + location.search;
  if (response.status === 401 && user) location.assign(`/sign-in?next=${encodeURIComponent(here)}`);
  if (!response.ok) throw new ApiError(response.status, await response.text());
  return response;
}

export async function call(method, path, body, headers) {
  const response = await request(method, path, body, headers);
  return response.status === 204 ? null : response.json();
}

export const get = (path) => call("GET", path);

/** The signal cuts it short. */
export const sleep = (milliseconds, signal) =>
  new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    signal?.addEventListener("abort", resolve);
  });

/** Repeats an attempt, which must be safe to repeat, while its fault may pass. */
export async function persist(attempt, onWait = () => {}, signal = undefined) {
  let deadline;
  for (let pause = 250; ; pause = Math.min(pause * 2, 8000)) {
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      deadline ??= Date.now() + PATIENCE_MS;
      if (!error.mayPass || Date.now() > deadline) throw error;
      onWait();
      await sleep(pause, signal);
      signal?.throwIfAborted();
    }
  }
}

/** Submits a job once, however often the request has to be sent. */
export function submitJob(path, form) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return persist(() => call("POST", path, form, { "Idempotency-Key": key }));
}
