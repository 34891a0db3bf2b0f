import { get, submitJob } from "../api.js";
import { byId, el, guarded } from "../dom.js";
import { FilePicker } from "../file_picker.js";
import { describePanel } from "../format.js";
import { showOpenUploads } from "../open_uploads.js";
import { copyEarlierJob, onUpload } from "../upload_form.js";

const form = byId("new-job");
const picker = new FilePicker(byId("genotypes"), "uploads", document.documentElement);

function choice(value, title, detail, checked) {
  const radio = el("input", { type: "radio", name: "panel", value, required: true, checked });
  return el("label", {}, radio, el("strong", {}, title), el("span", { className: "soft small" }, detail));
}

async function offerPanels() {
  const panels = await get("/panels");
  byId("panels").append(
    ...panels.map((panel) => choice(panel.name, panel.name, describePanel(panel), panels.length === 1)),
    choice("self", "No panel", "Fill the gaps from your own samples. It adds no new sites.", false),
  );
}

onUpload(form, [picker], {
  checkPath: "/jobs/check",
  ifEmpty: "Choose the files to impute first.",
  send: async (body) => `/jobs/${(await submitJob("/jobs", body)).id}`,
});

byId("example").onclick = guarded(async () => location.assign(`/jobs/${(await submitJob("/jobs/example")).id}`));

showOpenUploads();
await offerPanels();
const earlier = await copyEarlierJob(form);
if (earlier) picker.keep(earlier.inputs, "genotypes");
if (earlier?.state === "succeeded") form.elements.mode.value = "impute"; // what follows checks that passed
