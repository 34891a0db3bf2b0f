// Resumable uploads, by the tus protocol. The browser remembers each unfinished one, so that it survives a reload.

import { API, ApiError, csrf, persist, request, user } from "./api.js";

const REQUEST_BYTES = 16 * 2 ** 20;
const STALL_MS = 120_000;
const TUS = { "Tus-Resumable": "1.0.0" };

export async function removeUpload(id) {
  await request("DELETE", `/uploads/${id}`, null, TUS).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

export class Upload {
  #note;

  /** `marks` tell the file from others of its name, size and time. */
  constructor(file, marks) {
    this.file = file;
    this.#note = JSON.stringify(["upload", user, file.name, file.size, file.lastModified, ...marks]);
    this.id = localStorage.getItem(this.#note);
  }

  /** `watch` gets the bytes sent, or null while the server is away. */
  async send(signal, watch) {
    const { file } = this;
    let offset = null; // null until the server has said
    const advance = async () => {
      const known = offset;
      offset = null; // after a fault, only the server knows what arrived
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${file.name} is a folder, or it has changed or moved. Choose its files again.`);
      });
      const start = known ?? (await this.#findOffset());
      signal.throwIfAborted();
      offset = start === file.size ? start : await patch(this.id, file, start, signal, watch);
      watch(offset);
    };
    while (offset !== file.size) await persist(advance, () => watch(null), signal);
  }

  forget() {
    localStorage.removeItem(this.#note);
  }

  async discard() {
    this.forget();
    if (this.id) await removeUpload(this.id);
  }

  async #findOffset() {
    try {
      if (this.id) return Number((await request("HEAD", `/uploads/${this.id}`, null, TUS)).headers.get("Upload-Offset"));
    } catch (error) {
      if (![404, 410].includes(error.status)) throw error; // else it expired, or a job used it up
    }
    const name = btoa(String.fromCharCode(...new TextEncoder().encode(this.file.name)));
    const headers = { ...TUS, "Upload-Length": this.file.size, "Upload-Metadata": `filename ${name}` };
    this.id = (await request("POST", "/uploads", null, headers)).headers.get("Location").split("/").pop();
    localStorage.setItem(this.#note, this.id);
    return 0;
  }
}

// fetch can't tell how much of a body has gone.
function patch(id, file, start, signal, watch) {
  const sender = new XMLHttpRequest();
  const abort = () => sender.abort();
  let stall;
  const expectProgress = () => {
    clearTimeout(stall);
    stall = setTimeout(abort, STALL_MS);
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
      signal.removeEventListener("abort", abort);
      if (sender.status === 204) return resolve(Number(sender.getResponseHeader("Upload-Offset")));
      const error = new ApiError(sender.status, sender.responseText);
      error.mayPass ||= error.status === 409; // we disagree about the offset, so ask again
      reject(error);
    };
    signal.addEventListener("abort", abort);
    expectProgress();
    sender.send(file.slice(start, start + REQUEST_BYTES));
  });
}
