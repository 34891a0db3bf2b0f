import { API, call, get, persist, sleep, submitJob, user } from "../api.js";
import { byId, el, guarded, showProblem } from "../dom.js";
import { bytes, duration, time } from "../format.js";
import { addLines, catchUp, lastLine } from "../job_log.js";
import { showDownloads, showQuality } from "../job_result.js";
import { hasEnded, outlook, stateBadge } from "../job_state.js";
import { choiceOf, inPageWords, labelOf } from "../words.js";

const path = location.pathname; // the API's path is the page's own
const schema = JSON.parse(byId("details").dataset.schema);
const CHANGES = " with a corrected file, another panel or other options.";
const MOST_INPUTS = 10;

function formOf({ id, kind, options }) {
  if (!options.catalogue) return `${kind === "train" ? "/admin/training" : "/"}?from=${id}`;
  return `/admin/catalogue?${new URLSearchParams(Object.entries(options).filter(([, value]) => value))}`;
}

function draw(job) {
  const ended = hasEnded(job);
  const hasReport = job.files.some((file) => file.name === "report.html");
  const took = job.ended_at && job.started_at && (new Date(job.ended_at) - new Date(job.started_at)) / 1000;
  document.title = `${job.name} · ${job.state} · genofill`;
  byId("name").textContent = job.name;
  if (byId("state").textContent !== job.state) byId("state").replaceChildren(stateBadge(job));
  byId("when").textContent = time(job.created_at) + (took >= 0.1 ? ` · took ${duration(took)}` : "");
  byId("stage").textContent = job.state === "running" ? job.stage : job.held_by_quota ? "Waiting" : "Waiting for a worker";
  byId("left").textContent = outlook(job);
  if (job.state === "running") byId("progress").value = job.progress;
  else byId("progress").removeAttribute("value");
  byId("report").href = `${API}${path}/files/report.html`;
  byId("again").href = formOf(job);
  drawDetails(job);
  if (job.state === "failed") drawFailure(job, hasReport);
  if (job.question) drawQuestion(job);
  const shown = {
    job: true,
    working: !ended,
    cancel: !ended,
    delete: ended,
    again: ended && job.owner === user,
    report: hasReport,
    failure: job.state === "failed" && !job.question,
    question: Boolean(job.question),
    held: job.held_by_quota,
    downloads: job.files.length > 0,
  };
  for (const [id, isShown] of Object.entries(shown)) byId(id).hidden = !isShown;
}

function drawDetails(job) {
  const isChosen = ([name, value]) => value && typeof value !== "object" && value !== schema[name]?.default;
  const options = Object.entries({ ...job.options, share_with: job.share_with }).filter(isChosen);
  const files = job.inputs.slice(0, MOST_INPUTS).map((input) => `${input.name} (${bytes(input.size)})`);
  if (job.inputs.length > MOST_INPUTS) files.push(`and ${job.inputs.length - MOST_INPUTS} more`);
  const facts = [
    ["Files", files.join(", ") || "none"],
    ...options.map(([name, value]) => [labelOf(name) ?? name, value === true ? "yes" : choiceOf(name, value)]),
    ["Owner", job.owner],
    ["ID", job.id],
    ...(hasEnded(job) ? [["Kept until", job.expires_at ? time(job.expires_at) : "it is deleted"]] : []),
  ];
  byId("details").replaceChildren(...facts.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function drawFailure(job, hasReport) {
  const link = (id, text) => el("a", { href: byId(id).href }, text);
  const remedies = [
    hasReport && el("li", {}, link("report", "Read the findings"), " of the checks."),
    job.owner === user && el("li", {}, link("again", "Run it again"), job.options.catalogue ? ", and it goes on from where it stopped." : CHANGES),
    el("li", {}, `If the fault is not in your files, give your admin this job's id, ${job.id}.`),
  ];
  byId("error").replaceChildren(...inPageWords(job.error));
  byId("remedies").replaceChildren(...remedies.filter(Boolean));
}

function drawQuestion(job) {
  const choice = ({ label, options }) => {
    const answer = async () => location.assign(`/jobs/${(await submitJob(`${path}/rerun`, { options })).id}`);
    return el("button", { type: "button", disabled: job.owner !== user, onclick: guarded(answer) }, label);
  };
  byId("asked").replaceChildren(...inPageWords(job.question.text));
  byId("answers").replaceChildren(...job.question.choices.map(choice));
  byId("doubt").replaceChildren(...inPageWords(job.error));
}

const visibilityChange = () => new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));

/** Resolves when the job has ended, the stream has broken, or the tab is hidden. */
function follow() {
  const events = new EventSource(`${API}${path}/events?after=${lastLine}`);
  return new Promise((resolve) => {
    events.addEventListener("log", (event) => addLines([JSON.parse(event.data)]));
    events.addEventListener("job", (event) => {
      const job = JSON.parse(event.data);
      hasEnded(job) ? resolve() : draw(job);
    });
    events.onerror = () => resolve(sleep(1000));
    visibilityChange().then(resolve);
  }).finally(() => events.close());
}

async function watch() {
  for (;;) {
    const job = await persist(() => get(path));
    draw(job);
    if (hasEnded(job)) {
      showDownloads(job);
      await Promise.all([showQuality(job), catchUp()]);
      for (;;) await visibilityChange().then(() => document.hidden || persist(() => get(path))); // is it still there?
    }
    await persist(catchUp);
    // A browser opens six connections to a server at most, so streams in hidden tabs would block every page.
    await (document.hidden ? Promise.race([sleep(10_000), visibilityChange()]) : follow());
  }
}

byId("cancel").onclick = guarded(async () => {
  if (confirm("Stop this job? Its work so far is lost.")) await call("POST", `${path}/cancel`);
});
byId("delete").onclick = guarded(async () => {
  if (!confirm("Delete this job and all its files? This can't be undone.")) return;
  await call("DELETE", path);
  location.replace("/jobs");
});
watch().catch((error) => {
  if (error.status !== 404) return showProblem(error);
  byId("job").hidden = true;
  byId("gone").hidden = false;
  document.title = "No such job · genofill";
});
