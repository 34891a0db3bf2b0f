import { call, get } from "../api.js";
import { button, byId, el, guarded } from "../dom.js";
import { counted, number, time } from "../format.js";
import { hasEnded, jobCells } from "../job_state.js";
import { fillTable, filterQuery, filteredTable, keepFresh } from "../listing.js";

async function cancel(job) {
  if (!confirm(`Stop ${job.owner}'s job “${job.name}”?`)) return;
  await call("POST", `/jobs/${job.id}/cancel`);
  await showJobs();
}

async function remove(job) {
  if (!confirm(`Delete ${job.owner}'s job “${job.name}” and all its files? This can't be undone.`)) return;
  await call("DELETE", `/jobs/${job.id}`);
  await showJobs();
}

const { owner } = byId("filter").elements;
owner.append(...(await get("/admin/users")).map((user) => new Option(user.name)));

const cells = (job) => [
  ...jobCells(job),
  job.owner,
  hasEnded(job)
    ? button("Delete", `Delete job ${job.id}`, () => remove(job))
    : button("Cancel", `Cancel job ${job.id}`, () => cancel(job)),
];
const showJobs = filteredTable(byId("jobs"), "/admin/jobs?brief=true", cells, (total) => {
  byId("delete-all").hidden = !owner.value || !total;
});

byId("delete-all").onclick = guarded(async () => {
  const [query, name] = [filterQuery(), owner.value];
  const { total } = await get(`/admin/jobs?${query}&per_page=1&brief=true`);
  if (!confirm(`Delete ${counted(total, "job")} of ${name}, with all their files? This can't be undone.`)) return;
  const { deleted } = await call("DELETE", `/admin/jobs?${query}`);
  await showJobs();
  return `Deleted ${counted(deleted, "job")} of ${name}.`;
});

async function showWorkers() {
  fillTable(byId("workers"), await get("/admin/workers"), (worker) => [
    worker.name,
    worker.job_id ? el("a", { href: `/jobs/${worker.job_id}` }, worker.job_id) : "nothing",
    worker.device,
    worker.queues.join(", "),
    number(worker.threads),
    time(worker.seen_at),
  ]);
}

keepFresh(() => Promise.all([showJobs(), showWorkers()]));
