// A form that uploads files and then sends its fields. The fields can be changed until the last byte has gone.

import { call, get } from "./api.js";
import { readAudience, showAudience } from "./audience.js";
import { onSubmit } from "./dom.js";

const warnOfLeaving = (event) => event.preventDefault();

function fieldsOf(form) {
  const fields = new URLSearchParams(new FormData(form));
  if (fields.has("audience")) fields.set("share_with", readAudience(form));
  for (const name of ["audience", "members"]) fields.delete(name);
  return fields;
}

/** `checkPath` refuses wrong fields before the upload. `send` gets the whole form, and resolves to the next page. */
export function onUpload(form, pickers, { checkPath, ifEmpty, send }) {
  const stopper = form.querySelector(".stop");

  async function submit(signal) {
    if (ifEmpty && (await pickers[0].isEmpty())) throw new Error(ifEmpty);
    if (checkPath) await call("POST", checkPath, fieldsOf(form));
    pickers[0].list.scrollIntoView({ block: "nearest" });
    for (const picker of pickers) await picker.upload(signal);
    signal.throwIfAborted();
    if (!form.reportValidity()) return;
    const body = fieldsOf(form);
    if (form.dataset.from) body.set("inputs_from", form.dataset.from);
    for (const picker of pickers) picker.addTo(body);
    stopper.hidden = form.inert = true;
    const next = await send(body);
    for (const picker of pickers) picker.forget();
    return next;
  }

  function setBusy(busy) {
    for (const picker of pickers) picker.locked = busy;
    (busy ? addEventListener : removeEventListener)("beforeunload", warnOfLeaving);
    stopper.hidden = !busy;
    form.inert = false;
  }

  onSubmit(form, async () => {
    const stop = new AbortController();
    stopper.onclick = () => stop.abort();
    setBusy(true);
    try {
      const next = await submit(stop.signal).finally(() => setBusy(false));
      if (next) location.assign(next);
    } catch (error) {
      if (!stop.signal.aborted) throw error;
      return "The upload is stopped. Send the form again to go on from here, or remove the files.";
    }
  });
}

/** With ?from=JOB, shows that job's name and options in the form, and resolves to the job. */
export async function copyEarlierJob(form) {
  const id = new URLSearchParams(location.search).get("from");
  if (!id) return null;
  const job = await get(`/jobs/${encodeURIComponent(id)}`);
  const ownName = job.inputs.some((input) => input.name === job.name) ? "" : job.name;
  for (const [name, value] of Object.entries({ ...job.options, name: ownName })) {
    const field = form.elements.namedItem(name);
    if (field?.type === "checkbox") field.checked = value;
    else if (field instanceof RadioNodeList) for (const radio of field) radio.checked = radio.value === value;
    else if (field && field.type !== "radio") field.value = value ?? "";
  }
  if (job.share_with) showAudience(form, job.share_with);
  form.dataset.from = job.id;
  form.querySelector("details").open = true;
  return job;
}
