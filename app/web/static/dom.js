// Builds the page from elements and text nodes, never from markup, so that users' names stay text.

import { inPageWords } from "./words.js";

export const byId = (id) => document.getElementById(id);

export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const badge = (text, tone = "") => el("span", { className: `badge ${tone}` }, text);

export const figure = (name, value) => el("div", {}, el("dt", {}, name), el("dd", {}, value));

/** Shows a message in a notice, or hides the notice if there is none. */
export function tell(notice, message, tone = "poor") {
  Object.assign(notice, { className: `notice ${tone}`, hidden: !message });
  notice.replaceChildren(...inPageWords(message ?? "", notice.closest("form")));
}

export const showProblem = (error) => tell(byId("problem"), error.message);

/** Wraps an action as a listener that runs it once at a time, and shows what it throws or returns in `notice`. */
export function guarded(action, notice = byId("problem")) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const control = event.currentTarget;
    control.ariaBusy = busy = true;
    tell(notice, "");
    try {
      tell(notice, await action(), "good");
    } catch (error) {
      tell(notice, error.message);
      notice.scrollIntoView({ block: "nearest" });
    } finally {
      control.ariaBusy = busy = false;
    }
  };
}

/** The action gets the form's values. */
export function onSubmit(form, action) {
  const values = () => Object.fromEntries(new FormData(form));
  form.addEventListener("submit", guarded(() => action(values()), form.querySelector("[role=alert]")));
}

export const button = (text, label, action) =>
  el("button", { type: "button", className: "quiet", ariaLabel: label, onclick: guarded(action) }, text);

for (const copier of document.querySelectorAll("[data-copy]")) {
  copier.addEventListener("click", () => {
    getSelection().selectAllChildren(byId(copier.dataset.copy));
    // The newer clipboard API is missing from pages that a lab serves without TLS.
    if (document.execCommand("copy")) copier.textContent = "Copied";
    setTimeout(() => (copier.textContent = "Copy"), 2000);
  });
}

// A request that a page makes as it loads has nobody else to catch its failure.
addEventListener("unhandledrejection", (event) => showProblem(event.reason));
addEventListener("error", (event) => event.error && showProblem(event.error));
