// What an admin sees and does on a panel's card: its state, its access, its export and its deletion.

import { API, call, get } from "./api.js";
import { namesIn, readAudience, showAudience } from "./audience.js";
import { badge, el, guarded, onSubmit, tell } from "./dom.js";
import { counted } from "./format.js";

const STATES = {
  training: ["busy", "It is in training, and no one is offered it yet."],
  unfinished: ["check", "It has no model yet, so no one is offered it. Train it again to resume, or with another reference to replace it."],
  damaged: ["poor", "No one is offered it until then."],
};

function describeAccess(users) {
  if (users === null) return "everyone";
  if (!users.length) return "admins only";
  return `admins and ${users.length > 3 ? counted(users.length, "member") : users.join(", ")}`;
}

export function offerManagement(card, { name, state, problem, users, training_job }) {
  const path = `/admin/panels/${encodeURIComponent(name)}`;
  const form = card.querySelector("form");
  const outcome = form.querySelector("[role=alert]");
  const trouble = card.querySelector(".trouble p");
  const showAccess = (users) => card.querySelector(".access").replaceChildren(badge(describeAccess(users)));

  if (state === "ready") showAccess(users);
  else {
    const [tone, advice] = STATES[state];
    card.querySelector(".access").append(badge(state, tone));
    tell(trouble, [problem, advice].filter(Boolean).join(" "), tone);
    if (training_job && !problem) trouble.append(" ", el("a", { href: `/jobs/${training_job}` }, "Open its training."));
    card.querySelector(".sharing").hidden = true;
  }

  showAudience(form, users?.join(", ") ?? "everyone");
  onSubmit(form, async () => {
    const names = namesIn(readAudience(form));
    const saved = await call("PUT", `${path}/access`, { users: form.elements.audience.value === "everyone" ? null : names });
    showAccess(saved.users);
    return `Saved. It is for ${describeAccess(saved.users)}.`;
  });

  for (const exporter of form.querySelectorAll("[data-weights-only]")) {
    const address = `${path}/export?weights_only=${exporter.dataset.weightsOnly}`;
    exporter.onclick = guarded(async () => {
      await get(`${address}&check=true`); // a browser hides the reason why a download failed
      el("a", { href: API + address, download: "" }).click();
    }, outcome);
  }

  card.querySelector(".danger").onclick = guarded(async () => {
    if (!confirm(`Delete the panel ${name} and all its models? Jobs that wait for it will fail. This can't be undone.`)) return;
    await call("DELETE", path);
    location.reload();
  }, trouble);
}
