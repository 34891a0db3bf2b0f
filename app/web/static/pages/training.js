import { call, submitJob } from "../api.js";
import { byId, onSubmit } from "../dom.js";
import { FilePicker } from "../file_picker.js";

const [reference, maps, archive] = ["reference", "maps", "archive"].map((id) => new FilePicker(byId(id)));

byId("train").elements.panel.required = true;

onSubmit(byId("train"), async (values) => {
  const body = new URLSearchParams(values);
  await reference.uploadInto(body, "uploads");
  await maps.uploadInto(body, "map_upload");
  const job = await submitJob("/admin/training", body);
  reference.forget();
  maps.forget();
  location.assign(`/jobs/${job.id}`);
});

onSubmit(byId("import"), async (values) => {
  if (archive.isEmpty) throw new Error("Choose the file to import first.");
  const body = new URLSearchParams(values);
  await archive.uploadInto(body, "uploads");
  await call("POST", "/admin/panels/import", body);
  archive.forget();
  location.assign("/panels");
});
