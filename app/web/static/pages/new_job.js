import { get, submitJob } from "../api.js";
import { byId, el, guarded, onSubmit, tell } from "../dom.js";
import { FilePicker } from "../file_picker.js";
import { describePanel } from "../format.js";

const form = byId("new-job");
const picker = new FilePicker(byId("genotypes"), document.documentElement);
const earlierId = new URLSearchParams(location.search).get("from");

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

async function copyEarlierJob() {
  const job = await get(`/jobs/${encodeURIComponent(earlierId)}`);
  const names = job.inputs.map((input) => input.name).join(", ");
  tell(byId("earlier"), `Already on the server: ${names}. To replace them, choose other files.`, "busy");
  for (const [name, value] of Object.entries(job.options)) {
    const field = form.elements[name];
    if (field?.type === "checkbox") field.checked = value;
    else if (field) field.value = value ?? "";
  }
  if (job.state === "succeeded") form.elements.mode.value = "impute"; // what follows checks that passed
  byId("options").open = true;
}

onSubmit(form, async (values) => {
  const body = new URLSearchParams(values);
  if (!picker.isEmpty) await picker.uploadInto(body, "uploads");
  else if (earlierId) body.set("inputs_from", earlierId);
  else throw new Error("Choose the files to impute first.");
  const job = await submitJob("/jobs", body);
  picker.forget();
  location.assign(`/jobs/${job.id}`);
});

byId("example").onclick = guarded(async () => location.assign(`/jobs/${(await submitJob("/jobs/example")).id}`));

offerPanels().then(() => earlierId && copyEarlierJob());
