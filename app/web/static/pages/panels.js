import { API, call, get, role } from "../api.js";
import { badge, button, byId, el, onSubmit } from "../dom.js";
import { decimal, describePanel } from "../format.js";
import { pagedTable } from "../listing.js";
import { drawTracks } from "../tracks.js";

async function fillCard(card, name) {
  const panel = await get(`/panels/${encodeURIComponent(name)}`);
  const adminPath = `/admin/panels/${encodeURIComponent(name)}`;
  const chromosome = card.querySelector("select");
  const chosen = () => panel.models.filter((model) => !chromosome.value || model.chromosome === chromosome.value);

  function retireButton(model) {
    const verb = model.retired ? "Restore" : "Retire";
    return button(verb, `${verb} ${model.id}`, async () => {
      await call(model.retired ? "DELETE" : "POST", `${adminPath}/models/${encodeURIComponent(model.id)}/retire`);
      model.retired = !model.retired;
      draw();
    });
  }

  const showModels = pagedTable(
    card.querySelector(".listing"),
    (page, perPage) => ({ items: chosen().slice((page - 1) * perPage, page * perPage), total: chosen().length }),
    (model) => [
      model.region,
      model.missing_rate_bin,
      model.architecture,
      decimal(model.mse, 5),
      decimal(model.baseline_mse, 5),
      el("code", {}, model.id),
      [model.retired && badge("retired"), role === "admin" && retireButton(model)],
    ],
  );

  function draw(page) {
    drawTracks(card.querySelector(".tracks"), chosen().filter((model) => !model.retired));
    showModels(page);
  }

  card.querySelector("h2").append(name, " ", panel.restricted ? badge("restricted") : "");
  card.querySelector(".facts-line").append(describePanel(panel));
  chromosome.append(new Option("All chromosomes", ""), ...panel.chromosomes.map((each) => new Option(each, each)));
  chromosome.hidden = panel.chromosomes.length < 2;
  chromosome.onchange = () => draw(1);
  draw();
  if (role === "admin") await offerAccess(card.querySelector("form"), adminPath);
  card.hidden = false;
}

async function offerAccess(form, adminPath) {
  const { users } = await get(`${adminPath}/access`);
  for (const link of form.querySelectorAll("a")) link.href = `${API}${adminPath}/export${link.search}`;
  form.elements.users.value = users?.join(", ") ?? "";
  form.elements.users.placeholder = users ? "admins only" : "everyone";
  onSubmit(form, async (values) => {
    const names = values.users.split(/[\s,]+/).filter(Boolean);
    if (!names.length && !confirm("Let every member use this panel?")) return;
    await call("PUT", `${adminPath}/access`, { users: names.length ? names : null });
    form.elements.users.placeholder = "everyone";
    return names.length ? `Only admins and ${names.join(", ")} may use it.` : "Everyone may use it.";
  });
}

get("/panels").then((panels) => {
  byId("none").hidden = panels.length > 0;
  for (const { name } of panels) {
    const card = byId("panels").appendChild(byId("panel").content.firstElementChild.cloneNode(true));
    card.hidden = true;
    fillCard(card, name);
  }
});
