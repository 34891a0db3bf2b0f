import { get, submitJob } from "../api.js";
import { badge, byId, el, onSubmit, tell } from "../dom.js";
import { bytes } from "../format.js";
import { fillTable } from "../listing.js";

const asked = new URLSearchParams(location.search); // "Run again" gives an installation's options here

const fileCells = ({ name, address, size }) => [name, address.match(/^https?:\/\/([^/]*)/)?.[1] ?? address, size ? bytes(size) : "small"];

function showEntry(entry) {
  const form = byId("entries").appendChild(byId("entry").content.firstElementChild.cloneNode(true));
  const [planned, outcome] = [form.querySelector(".plan"), form.querySelector("[role=alert]")];
  const fields = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  let latest = 0;

  async function showPlan() {
    const ticket = ++latest;
    const plan = await get(`/admin/catalogue/plan?${fields()}`).catch((error) => error);
    if (ticket !== latest) return;
    planned.hidden = plan instanceof Error;
    tell(outcome, plan.message);
    if (planned.hidden) return;
    planned.querySelector("ul").replaceChildren(...plan.summary.map((sentence) => el("li", {}, sentence)));
    fillTable(planned.querySelector(".listing"), plan.files, fileCells);
  }

  form.querySelector("h2").append(entry.title, " ", badge(entry.public ? "starts open to everyone" : "starts with admins only"));
  form.querySelector(".description").append(entry.description);
  form.elements.catalogue.value = form.elements.panel.placeholder = entry.name;
  if (asked.get("catalogue") === entry.name) {
    for (const field of form.querySelectorAll("input")) field.value = asked.get(field.name) ?? "";
    form.scrollIntoView();
  }
  form.oninput = showPlan;
  onSubmit(form, async () => location.assign(`/jobs/${(await submitJob("/admin/catalogue/install", fields())).id}`));
  showPlan();
}

(await get("/admin/catalogue")).forEach(showEntry);
