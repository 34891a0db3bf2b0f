// What a job that has ended offers: its verdict, its figures and its files.

import { API, get } from "./api.js";
import { byId, el, figure } from "./dom.js";
import { bytes, decimal, number, percent } from "./format.js";
import { inPageWords } from "./words.js";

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
  const genotypesFirst = (file) => (file.name.startsWith("imputed") ? 0 : 1);
  const files = job.files.toSorted((a, b) => genotypesFirst(a) - genotypesFirst(b));
  const items = files.map(({ name, size, sha256 }) => {
    const purpose = PURPOSES.find(([pattern]) => pattern.test(name))?.[1];
    const link = el("a", { href: `${folder}/${encoded(name)}`, download: name, title: `SHA-256 ${sha256}` }, name);
    return el("li", {}, link, el("span", { className: "soft small" }, [bytes(size), purpose].filter(Boolean).join(" · ")));
  });
  byId("files").replaceChildren(...items);
  byId("archive").href = `${API}/jobs/${job.id}/archive`;
  byId("archive").textContent = `Download all (${bytes(files.reduce((sum, file) => sum + file.size, 0))})`;
  const address = `${location.origin}${folder}/{${files.map((file) => encoded(file.name)).join(",")}}`;
  byId("curl").textContent = `curl -fO -H "Authorization: Bearer $GENOFILL_TOKEN" '${address}'`;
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
    hasNewSites && figure("With R² ≥ 0.8", number(summary.sites_r2_08)),
    !hasNewSites && figure("Call rate", percent(summary.call_rate)),
    accuracy && figure("Concordance", percent(accuracy.concordance)),
    accuracy && figure("Measured r²", decimal(accuracy.r2, 3)),
  ];
}
