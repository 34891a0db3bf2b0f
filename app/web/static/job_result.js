// What a job that has ended offers: its verdict, its figures and its files.

import { API, get } from "./api.js";
import { byId, el, figure } from "./dom.js";
import { bytes, decimal, number, percent } from "./format.js";
import { inPageWords } from "./words.js";

const MOST_FILES = 60; // a genome that is split by chromosome fits
const PURPOSES = [
  [/\.(tbi|csi)$/, "Index"],
  [/\.pvar/, "PLINK 2 sites"],
  [/\.psam$/, "PLINK 2 samples"],
  [/^imputed/, "Your imputed genotypes"],
  [/^report/, "The report, to keep or share"],
  [/^sites/, "Frequency and R² of each site"],
  [/^samples/, "Checks and accuracy of each sample"],
  [/^excluded/, "Sites repaired or set aside, and why"],
  [/^quality/, "All the figures, for programs"],
];

// A name that is encoded in this way means nothing to a shell or to curl's globbing.
const encoded = (name) => encodeURIComponent(name).replace(/['()!*]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);

export function showDownloads(job) {
  const folder = `${API}/jobs/${job.id}/files`;
  const isLong = job.files.length > MOST_FILES;
  // Genotypes come first, unless there are so many files of them that they would push the rest off the list.
  const rank = (file) => Number(file.name.startsWith("imputed") === isLong);
  const files = job.files.toSorted((a, b) => rank(a) - rank(b));
  const items = files.slice(0, MOST_FILES).map(({ name, size, sha256 }) => {
    const purpose = PURPOSES.find(([pattern]) => pattern.test(name))?.[1];
    const link = el("a", { href: `${folder}/${encoded(name)}`, download: name, title: `SHA-256 ${sha256}` }, name);
    return el("li", {}, link, el("span", { className: "soft small" }, [bytes(size), purpose].filter(Boolean).join(" · ")));
  });
  if (isLong) items.push(el("li", { className: "soft" }, `The zip holds ${number(files.length - MOST_FILES)} more.`));
  byId("files").replaceChildren(...items);
  byId("archive").href = `${API}/jobs/${job.id}/archive`;
  byId("archive").textContent = `Download all (${bytes(files.reduce((sum, file) => sum + file.size, 0))})`;
  const address = isLong ? byId("archive").href : `${location.origin}${folder}/{${files.map(({ name }) => encoded(name))}}`;
  byId("curl").textContent = `curl -fO${isLong ? "J" : ""} -H "Authorization: Bearer $GENOFILL_TOKEN" '${address}'`;
}

export async function showQuality(job) {
  if (job.state !== "succeeded") return;
  const root = byId("quality");
  if (job.kind === "train") {
    const link = el("a", { href: "/panels" }, "See their scores, and who may use the panel.");
    root.append(el("p", { className: "notice good" }, "The models are ready. ", link));
  } else {
    const { items } = await get(`/jobs/${job.id}/metrics/summary`);
    const quality = Object.fromEntries(items.map(({ label, values }) => [label, values]));
    root.append(verdictCard(quality.verdict), el("dl", { className: "card figures" }, ...figures(quality)));
  }
  root.hidden = false;
}

function verdictCard({ level, headline, explanation, look_at }) {
  return el(
    "section",
    { className: `card verdict stack tight ${level}` },
    el("h2", {}, headline),
    el("p", {}, ...inPageWords(explanation)),
    look_at.length > 0 && el("ul", {}, ...look_at.map((concern) => el("li", {}, ...inPageWords(concern)))),
  );
}

/** The counts are those of the delivered file. */
function figures({ summary, accuracy }) {
  const typedLeftOut = summary.filtered_typed_sites ?? 0; // results from before the figure existed left out none
  const hasNewSites = summary.imputed_sites > 0;
  return [
    figure("Samples", number(summary.samples)),
    figure("Typed sites", number(summary.typed_sites - typedLeftOut)),
    hasNewSites && figure("Imputed sites", number(summary.imputed_sites - summary.filtered_sites + typedLeftOut)),
    summary.filtered_sites > 0 && figure("Left out for low R²", number(summary.filtered_sites)),
    summary.mean_r2 !== null && figure("With R² ≥ 0.8", number(summary.sites_r2_08)),
    !hasNewSites && figure("Call rate", percent(summary.call_rate)),
    accuracy && figure(accuracy.covers === "filled_calls" ? "Filled calls right" : "Right at typed sites", percent(accuracy.concordance)),
    accuracy && figure("Their r²", decimal(accuracy.r2, 3)),
  ];
}
