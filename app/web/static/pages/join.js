// Sets up the admin, welcomes a member, or resets a password. The secret follows the #, so no log sees it.

import { call } from "../api.js";
import { byId, onSubmit, showProblem } from "../dom.js";

const secret = location.hash.slice(1);
const form = byId("join");

async function welcome() {
  if (!secret) throw new Error("This link is cut short. Copy the whole of it.");
  const invitee = await call("POST", "/invitations/check", { secret });
  form.elements.name.value = invitee.name;
  byId("role").textContent = invitee.role;
  byId("reset").hidden = !invitee.has_password;
  form.hidden = false;
  form.elements.password.focus();
}

onSubmit(form, async ({ password }) => {
  await call("POST", "/invitations/accept", { secret, password });
  location.replace("/");
});
addEventListener("hashchange", () => location.reload());
welcome().catch(showProblem);
