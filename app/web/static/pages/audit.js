import { get } from "../api.js";
import { byId, el } from "../dom.js";
import { UNDEFINED, time } from "../format.js";
import { filteredTable } from "../listing.js";
import { choiceOf } from "../words.js";

const cells = (entry) => [
  entry.job_id ? el("a", { href: `/jobs/${entry.job_id}` }, entry.description) : entry.description,
  entry.user ?? (entry.address ? UNDEFINED : "the server"),
  entry.panel && choiceOf("panel", entry.panel),
  time(entry.at),
  entry.address,
];

byId("filter").elements.user.append(...(await get("/admin/users")).map((user) => new Option(user.name)));
filteredTable(byId("entries"), "/admin/audit", cells)();
