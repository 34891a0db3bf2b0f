import { call, get } from "../api.js";
import { badge, button, byId, el, onSubmit } from "../dom.js";
import { GIGABYTE, bytes, number, time } from "../format.js";
import { fillTable } from "../listing.js";

const editor = byId("editor");
const userForm = editor.querySelector("form");
const policyForm = byId("policy");
const userPath = (user) => `/admin/users/${encodeURIComponent(user.name)}`;
let edited, keptDays;

function readQuotas(values) {
  return {
    max_running_jobs: values.max_running_jobs ? Number(values.max_running_jobs) : null,
    max_storage_bytes: values.gigabytes ? Math.round(values.gigabytes * GIGABYTE) : null,
  };
}

function showQuotas(form, holder) {
  form.elements.max_running_jobs.value = holder.max_running_jobs;
  form.elements.gigabytes.value = holder.max_storage_bytes / GIGABYTE;
}

function showInvitation({ name, link, expires_at, has_password }) {
  const effect = has_password ? "resets their password and revokes their tokens" : "sets their password";
  byId("invitation-text").textContent = `Send this link to ${name}. It ${effect}, and works once, until ${time(expires_at)}.`;
  byId("link").textContent = link;
  byId("invitation").hidden = false;
  byId("invitation").querySelector("button").focus();
}

function edit(user) {
  edited = user;
  byId("edited").textContent = user.name;
  userForm.elements.role.value = user.role;
  userForm.elements.disabled.checked = user.disabled;
  userForm.querySelector("[role=alert]").hidden = true;
  showQuotas(userForm, user);
  editor.showModal();
}

async function showUsers() {
  fillTable(byId("users"), await get("/admin/users"), (user) => [
    user.name,
    user.role,
    user.disabled ? badge("disabled", "poor") : user.has_password ? badge("active", "good") : badge("no password yet"),
    number(user.max_running_jobs),
    el(
      "a",
      { href: `/admin?${new URLSearchParams({ owner: user.name, state: "" })}`, title: `The jobs of ${user.name}` },
      `${bytes(user.stored_bytes)} of ${bytes(user.max_storage_bytes)}`,
    ),
    [
      button("Edit", `Edit ${user.name}`, () => edit(user)),
      !user.disabled &&
        button("Password link", `Password link for ${user.name}`, async () =>
          showInvitation(await call("POST", `${userPath(user)}/invitation`)),
        ),
    ],
  ]);
}

onSubmit(byId("invite"), async (values) => {
  showInvitation(await call("POST", "/admin/users", values));
  byId("invite").reset();
  await showUsers();
});

onSubmit(userForm, async (values) => {
  const wanted = { role: values.role, disabled: "disabled" in values, ...readQuotas(values) };
  // A quota that is sent stops following the default, so only changes are sent.
  const changes = Object.entries(wanted).filter(([name, value]) => value !== edited[name]);
  await call("PATCH", userPath(edited), Object.fromEntries(changes));
  editor.close();
  if (wanted.disabled) byId("invitation").hidden = true; // disabling ends their link
  await showUsers();
});

onSubmit(policyForm, async (values) => {
  const days = values.retention_days ? Number(values.retention_days) : null;
  const shorter = days > 0 && days < (keptDays ?? Infinity);
  if (shorter && !confirm(`Keep jobs for only ${days} days? Their files are then deleted for good.`)) return;
  await call("PUT", "/admin/policy", { retention_days: days, ...readQuotas(values) });
  keptDays = days;
  await showUsers();
  return "The defaults are saved.";
});

byId("close").onclick = () => editor.close();
showUsers();
get("/admin/policy").then((policy) => {
  showQuotas(policyForm, policy);
  policyForm.elements.retention_days.value = keptDays = policy.retention_days;
});
