import { call } from "../api.js";
import { byId, onSubmit } from "../dom.js";

onSubmit(byId("sign-in"), async (values) => {
  await call("POST", "/session", values);
  const next = new URL(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  location.replace(next.origin === location.origin ? next : "/");
});
