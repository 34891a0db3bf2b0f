// How a job's state reads, in lists and on its own page.

import { badge, el } from "./dom.js";
import { bytes, duration, time } from "./format.js";
import { choiceOf } from "./words.js";

const TONES = { running: "busy", succeeded: "good", failed: "poor" };

export const hasEnded = (job) => !["queued", "running"].includes(job.state);

export const stateBadge = (job) => badge(job.state, TONES[job.state]);

export function outlook(job) {
  if (job.held_by_quota) return "held by the limit on jobs at once";
  if (job.queue_position) return job.queue_position === 1 ? "next in line" : `place ${job.queue_position} in line`;
  return job.seconds_left === null ? "" : `about ${duration(Math.max(job.seconds_left, 1))} left`;
}

export function jobCells(job) {
  const running = job.state === "running";
  const note = hasEnded(job) ? job.question && "has a question" : [running && job.stage, outlook(job)].filter(Boolean).join(", ");
  return [
    el("a", { href: `/jobs/${job.id}` }, job.name),
    el(
      "div",
      { className: "job-state" },
      stateBadge(job),
      note && el("span", { className: "soft small" }, note),
      running && el("progress", { value: job.progress, ariaLabel: "Progress" }),
    ),
    choiceOf("panel", job.options.panel),
    time(job.created_at),
    bytes(job.stored_bytes),
  ];
}
