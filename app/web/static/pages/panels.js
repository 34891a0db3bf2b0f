import { call, get, role } from "../api.js";
import { badge, button, byId, el, tell } from "../dom.js";
import { decimal, describePanel } from "../format.js";
import { pagedTable } from "../listing.js";
import { offerManagement } from "../panel_admin.js";
import { drawTracks } from "../tracks.js";

async function showModels(card, name) {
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

  const showTable = pagedTable(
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
    showTable(page);
  }

  card.querySelector(".facts-line").append(describePanel(panel));
  chromosome.append(new Option("All chromosomes", ""), ...panel.chromosomes.map((each) => new Option(each, each)));
  chromosome.hidden = panel.chromosomes.length < 2;
  chromosome.onchange = () => draw(1);
  draw();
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
