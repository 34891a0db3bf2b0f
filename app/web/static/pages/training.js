import { call, submitJob } from "../api.js";
import { byId } from "../dom.js";
import { FilePicker } from "../file_picker.js";
import { copyEarlierJob, onUpload } from "../upload_form.js";

const form = byId("train");
const reference = new FilePicker(byId("reference"), "uploads");
const maps = new FilePicker(byId("maps"), "map_upload");

onUpload(form, [reference, maps], {
  checkPath: "/admin/training/check",
  send: async (body) => `/jobs/${(await submitJob("/admin/training", body)).id}`,
});

onUpload(byId("import"), [new FilePicker(byId("archive"), "uploads")], {
  checkPath: "/admin/panels/import/check",
  ifEmpty: "Choose the file to import first.",
  send: (body) => call("POST", "/admin/panels/import", body).then(() => "/panels"),
});

const earlier = await copyEarlierJob(form);
if (earlier) {
  reference.keep(earlier.inputs, "genotypes");
  maps.keep(earlier.inputs, "map");
  // The form has no field for the settings that the API takes, and a training resumes only with the same ones.
  form.addEventListener("formdata", ({ formData }) => formData.set("settings", JSON.stringify(earlier.options.settings)));
}
