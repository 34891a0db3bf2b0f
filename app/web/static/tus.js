// Resumable uploads, by the tus protocol. The browser remembers each unfinished one, so that it survives a reload.

import { API, ApiError, csrf, persist, request, user } from "./api.js";

const REQUEST_BYTES = 16 * 2 ** 20;
const STALL_MS = 120_000;
const TUS = { "Tus-Resumable": "1.0.0" };

const noteName = (file) => JSON.stringify(["upload", user, file.name, file.size, file.lastModified]);

export const wasStarted = (file) => localStorage.getItem(noteName(file)) !== null;

export const forget = (file) => localStorage.removeItem(noteName(file));

/** Resolves to the finished upload's id. `watch` gets the bytes sent, or null while the server is away. */
export async function upload(file, watch) {
  let id = localStorage.getItem(noteName(file));
  let offset = null; // null until the server has said

  async function findOffset() {
    try {
      if (id) return Number((await request("HEAD", `/uploads/${id}`, null, TUS)).headers.get("Upload-Offset"));
    } catch (error) {
      if (![404, 410].includes(error.status)) throw error; // else it expired, or a job used it up
    }
    const name = btoa(String.fromCharCode(...new TextEncoder().encode(file.name)));
    const headers = { ...TUS, "Upload-Length": file.size, "Upload-Metadata": `filename ${name}` };
    id = (await request("POST", "/uploads", null, headers)).headers.get("Location").split("/").pop();
    localStorage.setItem(noteName(file), id);
    return 0;
  }

  async function advance() {
    const known = offset;
    offset = null; // after a fault, only the server knows what arrived
    const start = known ?? (await findOffset());
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`${file.name} is a folder, or it has changed or moved. Choose its files again.`);
    });
    offset = start === file.size ? start : await patch(id, file, start, watch);
    watch(offset);
  }

  while (offset !== file.size) await persist(advance, () => watch(null));
  return id;
}

// fetch can't tell how much of a body has gone.
function patch(id, file, start, watch) {
  const sender = new XMLHttpRequest();
  let stall;
  const expectProgress = () => {
    clearTimeout(stall);
    stall = setTimeout(() => sender.abort(), STALL_MS);
  };
  return new Promise((resolve, reject) => {
    sender.open("PATCH", `${API}/uploads/${id}`);
    const headers = { ...TUS, "X-CSRF-Token": csrf, "Upload-Offset": start, "Content-Type": "application/offset+octet-stream" };
    for (const [name, value] of Object.entries(headers)) sender.setRequestHeader(name, value);
    sender.upload.onprogress = (event) => {
      expectProgress();
      watch(start + event.loaded);
    };
    sender.onloadend = () => {
      clearTimeout(stall);
      if (sender.status === 204) return resolve(Number(sender.getResponseHeader("Upload-Offset")));
      const error = new ApiError(sender.status, sender.responseText);
      error.mayPass ||= error.status === 409; // we disagree about the offset, so ask again
      reject(error);
    };
    expectProgress();
    sender.send(file.slice(start, start + REQUEST_BYTES));
  });
}
