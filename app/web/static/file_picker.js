// Files that are dropped or chosen, and their progress as they go up.

import { button, el } from "./dom.js";
import { bytes } from "./format.js";
import { forget, upload, wasStarted } from "./tus.js";

// A file that misses its target must not replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

const warnOfLeaving = (event) => event.preventDefault();

export class FilePicker {
  #rows = new Map(); // by File
  #locked = false;

  constructor(root, dropTarget = root) {
    this.input = root.querySelector("input");
    this.list = root.querySelector("ul");
    this.input.onchange = () => {
      this.add([...this.input.files]);
      this.input.value = "";
    };
    dropTarget.addEventListener("dragover", () => root.classList.add("over"));
    dropTarget.addEventListener("dragleave", () => root.classList.remove("over"));
    dropTarget.addEventListener("drop", (event) => {
      root.classList.remove("over");
      this.add([...event.dataTransfer.files]);
    });
  }

  get isEmpty() {
    return this.#rows.size === 0;
  }

  add(files) {
    if (this.#locked) return;
    for (const file of files) {
      for (const other of this.#rows.keys()) {
        if (other.name === file.name || !this.input.multiple) this.#remove(other);
      }
      const status = el("span", { className: "soft small" }, bytes(file.size), wasStarted(file) && ", will resume");
      const bar = el("progress", { max: file.size || 1, value: 0, hidden: true, ariaLabel: `Upload of ${file.name}` });
      const remover = button("Remove", `Remove ${file.name}`, () => {
        this.#remove(file);
        this.input.focus();
      });
      const item = el("li", {}, el("span", { className: "name" }, file.name), status, remover, bar);
      this.#rows.set(file, { item, status, bar, remover });
      this.list.append(item);
    }
  }

  /** Uploads every file, and adds its id to the form as `field`. After a failure, a second call goes on from there. */
  async uploadInto(form, field) {
    this.#lock(true);
    this.list.scrollIntoView({ block: "nearest" });
    try {
      for (const [file, { status, bar }] of this.#rows) {
        bar.hidden = false;
        const id = await upload(file, (sent) => {
          status.textContent = sent === null ? "Waiting for the server…" : `${bytes(sent)} of ${bytes(file.size)}`;
          if (sent !== null) bar.value = sent;
        });
        form.append(field, id);
      }
    } finally {
      this.#lock(false);
    }
  }

  /** Call it once the server has used the uploads up. */
  forget() {
    for (const file of this.#rows.keys()) forget(file);
  }

  #lock(locked) {
    this.#locked = this.input.disabled = locked;
    for (const { remover } of this.#rows.values()) remover.hidden = locked;
    (locked ? addEventListener : removeEventListener)("beforeunload", warnOfLeaving);
  }

  #remove(file) {
    this.#rows.get(file).item.remove();
    this.#rows.delete(file);
  }
}
