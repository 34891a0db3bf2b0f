// Files that are dropped or chosen, and their progress as they go up.

import { button, el } from "./dom.js";
import { isSameFile, looksAlike, sampleOf } from "./file_identity.js";
import { bytes } from "./format.js";
import { Upload } from "./tus.js";

// A file that misses its target must not replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

export class FilePicker {
  #rows = new Set(); // each has an `upload`, or the `position` of a file of an earlier job
  #leftOut = [];
  #adding = Promise.resolve();

  /** `field` is the form's field that takes the uploads' ids. */
  constructor(root, field, dropTarget = root) {
    Object.assign(this, { root, field, input: root.querySelector("input"), list: root.querySelector("ul") });
    this.input.onchange = () => {
      this.#choose([...this.input.files]);
      this.input.value = "";
    };
    dropTarget.addEventListener("dragover", () => root.classList.add("over"));
    dropTarget.addEventListener("dragleave", () => root.classList.remove("over"));
    dropTarget.addEventListener("drop", (event) => {
      root.classList.remove("over");
      this.#choose([...event.dataTransfer.files]);
    });
  }

  async isEmpty() {
    await this.#adding;
    return this.#rows.size === 0;
  }

  /** Lists the files of an earlier job that have this role. They are used again unless they are removed. */
  keep(inputs, role) {
    inputs.forEach((input, position) => {
      if (input.role === role) this.#addRow(input.name, `${bytes(input.size)}, already on the server`, { position });
    });
  }

  /** After a failure or a stop, a second call goes on from there. */
  async upload(signal) {
    await this.#adding;
    for (const { upload, status, bar } of this.#uploading) {
      const { size } = upload.file;
      Object.assign(bar, { hidden: false, max: size || 1 });
      await upload.send(signal, (sent) => {
        status.textContent = sent === null ? "Waiting for the server…" : `${bytes(sent)} of ${bytes(size)}`;
        if (sent !== null) bar.value = sent;
      });
    }
  }

  addTo(body) {
    for (const { upload } of this.#uploading) body.append(this.field, upload.id);
    for (const position of this.#leftOut) body.append("leave_out", position);
  }

  /** Call it once the server has used the uploads up. */
  forget() {
    for (const { upload } of this.#uploading) upload.forget();
  }

  set locked(locked) {
    this.input.disabled = locked;
    this.root.classList.toggle("locked", locked);
  }

  get #uploading() {
    return [...this.#rows].filter((row) => row.upload);
  }

  #choose(files) {
    if (this.input.disabled) return;
    for (const file of files) this.#adding = this.#adding.then(() => this.#addFile(file));
  }

  async #addFile(file) {
    const alike = this.#uploading.filter((row) => looksAlike(row.upload.file, file));
    for (const row of alike) {
      if (await isSameFile(row.upload.file, file)) return row.status.append(", chosen again and sent once");
    }
    if (!this.input.multiple) for (const row of this.#rows) this.#remove(row);
    const upload = new Upload(file, [this.root.id, await sampleOf(file), alike.length]);
    const hasTwin = [...this.#rows].some((row) => row.name === file.name);
    const notes = [bytes(file.size), upload.id && "will resume", hasTwin && "used as well as the other of this name"];
    this.#addRow(file.name, notes.filter(Boolean).join(", "), { upload });
  }

  #addRow(name, note, source) {
    const status = el("span", { className: "soft small" }, note);
    const bar = el("progress", { value: 0, hidden: true, ariaLabel: `Upload of ${name}` });
    const row = { name, status, bar, ...source };
    const remover = button("Remove", `Remove ${name}`, async () => {
      this.#remove(row);
      this.input.focus();
      await row.upload?.discard();
    });
    row.item = this.list.appendChild(el("li", {}, el("span", { className: "name" }, name), status, remover, bar));
    this.#rows.add(row);
  }

  #remove(row) {
    row.item.remove();
    this.#rows.delete(row);
    if (!row.upload) this.#leftOut.push(row.position);
  }
}
