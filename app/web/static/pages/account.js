import { call, get } from "../api.js";
import { button, byId, figure, guarded, onSubmit } from "../dom.js";
import { bytes, day, number, time } from "../format.js";
import { fillTable } from "../listing.js";
import { showOpenUploads } from "../open_uploads.js";

async function revoke(token) {
  if (!confirm(`Revoke “${token.name}”? Whatever uses it will stop working.`)) return;
  await call("DELETE", `/tokens/${token.id}`);
  byId("issued").hidden = true;
  await showTokens();
}

async function showTokens() {
  fillTable(byId("tokens"), await get("/tokens"), (token) => [
    token.name,
    day(token.created_at),
    token.last_used_at ? time(token.last_used_at) : "never",
    day(token.expires_at),
    button("Revoke", `Revoke ${token.name}`, () => revoke(token)),
  ]);
}

onSubmit(byId("new-token"), async ({ name, days }) => {
  byId("token").textContent = (await call("POST", "/tokens", { name, days: Number(days) })).token;
  byId("issued").hidden = false;
  byId("issued").querySelector("button").focus();
  byId("new-token").reset();
  await showTokens();
});

onSubmit(byId("password"), async ({ current_password, new_password, revoke_tokens }) => {
  await call("PUT", "/me/password", { current_password, new_password, revoke_tokens: Boolean(revoke_tokens) });
  byId("password").reset();
  await showTokens();
  return `Your password has changed. ${revoke_tokens ? "Your tokens are revoked." : "Your tokens still work."}`;
});

byId("sign-out").onclick = guarded(async () => {
  await call("DELETE", "/session");
  location.replace("/sign-in");
});

async function showUsage() {
  const me = await get("/me");
  byId("usage").replaceChildren(
    figure("Role", me.role),
    figure("Jobs at once", number(me.max_running_jobs)),
    figure("Storage used", bytes(me.stored_bytes)),
    figure("Storage quota", bytes(me.max_storage_bytes)),
  );
}

showTokens();
showUsage();
showOpenUploads(showUsage);
