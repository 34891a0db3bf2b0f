import { call, get, role } from "../api.js";
import { badge, button, byId, el, tell } from "../dom.js";
import { decimal, describePanel, number } from "../format.js";
import { pagedTable } from "../listing.js";
import { offerManagement } from "../panel_admin.js";
import { drawTracks } from "../tracks.js";

const MOST_CHROMOSOMES = 1000; // in the menu

async function showModels(card, name) {
  const adminPath = `/admin/panels/${encodeURIComponent(name)}`;
  const chromosome = card.querySelector("select");

  function load(paging) {
    const query = new URLSearchParams({ ...(chromosome.value && { chromosome: chromosome.value }), ...paging });
    return get(`/panels/${encodeURIComponent(name)}?${query}`);
  }

  function retireButton(model) {
    const verb = model.retired ? "Restore" : "Retire";
    return button(verb, `${verb} ${model.id}`, async () => {
      await call(model.retired ? "DELETE" : "POST", `${adminPath}/models/${encodeURIComponent(model.id)}/retire`);
      await Promise.all([load().then(draw), showTable()]);
    });
  }

  const showTable = pagedTable(
    card.querySelector(".listing"),
    (page, per_page) => load({ page, per_page }).then((panel) => ({ items: panel.models, total: panel.total_models })),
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

  function draw({ models, total_models }) {
    drawTracks(card.querySelector(".tracks"), models.filter((model) => !model.retired));
    const part = `These are the first ${models.length} of ${number(total_models)} models. Choose a chromosome to see others.`;
    tell(card.querySelector(".models > p"), models.length < total_models ? part : "", "busy");
  }

  const panel = await load();
  const table = card.querySelector(".models details");
  const names = panel.chromosomes.slice(0, MOST_CHROMOSOMES);
  card.querySelector(".facts-line").append(describePanel(panel));
  chromosome.append(new Option("All chromosomes", ""), ...names.map((each) => new Option(each, each)));
  chromosome.hidden = names.length < 2;
  table.ontoggle = () => table.open && showTable(1);
  chromosome.onchange = () => Promise.all([load().then(draw), table.ontoggle()]);
  draw(panel);
  card.querySelector(".models").hidden = false;
}

async function showPanel(panel) {
  const card = byId("panels").appendChild(byId("panel").content.firstElementChild.cloneNode(true));
  card.querySelector("h2").prepend(panel.name, " ");
  if (role === "admin") offerManagement(card, panel);
  if (role !== "admin" || panel.state === "ready") {
    await showModels(card, panel.name).catch((error) => tell(card.querySelector(".trouble p"), error.message));
  }
}

const panels = await get(role === "admin" ? "/admin/panels" : "/panels");
byId("none").hidden = panels.length > 0;
panels.forEach(showPanel);
