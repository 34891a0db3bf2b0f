import { call, get } from "../api.js";
import { button, byId, el } from "../dom.js";
import { number, time } from "../format.js";
import { hasEnded, jobCells } from "../job_state.js";
import { fillTable, filteredTable, keepFresh } from "../listing.js";

async function cancel(job) {
  if (!confirm(`Stop ${job.owner}'s job “${job.name}”?`)) return;
  await call("POST", `/jobs/${job.id}/cancel`);
  await showJobs();
}

const showJobs = filteredTable(byId("jobs"), "/admin/jobs", (job) => [
  ...jobCells(job),
  job.owner,
  !hasEnded(job) && button("Cancel", `Cancel job ${job.id}`, () => cancel(job)),
]);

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
