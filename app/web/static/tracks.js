// Draws a panel's models along the genome: a track for each missing-rate bin and architecture.

import { el } from "./dom.js";
import { decimal, percent } from "./format.js";

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return groups;
}

/** Lays the chromosomes end to end. `place(element, chromosome, start, end)` then positions an element on them. */
function layOut(models) {
  const spans = new Map();
  let total = 0;
  for (const [chromosome, group] of groupBy(models, (model) => model.chromosome)) {
    const start = group.reduce((least, model) => Math.min(least, model.start), Infinity);
    const end = group.reduce((most, model) => Math.max(most, model.end), 0);
    spans.set(chromosome, { start, end, before: total });
    total += end - start + 1;
  }
  function place(element, chromosome, start, end) {
    const span = spans.get(chromosome);
    element.style.left = `${(100 * (span.before + start - span.start)) / total}%`;
    element.style.width = `${(100 * (end - start + 1)) / total}%`;
    return element;
  }
  return { spans, place };
}

function bar(model) {
  const gain = model.mse === null || !model.baseline_mse ? null : 1 - model.mse / model.baseline_mse;
  const title = `${model.architecture}, ${model.region}: mse ${decimal(model.mse, 5)}`;
  const element = el("div", { className: "model", title }, el("span", {}, percent(gain, 0)));
  element.style.setProperty("--gain", Math.max(gain ?? 0, 0));
  return element;
}

function axis({ spans, place }) {
  const lane = el("div", { className: "axis" });
  for (const [chromosome, { start, end }] of spans) {
    const megabases = (position) => el("span", {}, `${(position / 1e6).toFixed(2)} Mb`);
    const labels =
      spans.size === 1
        ? [megabases(start), el("strong", {}, chromosome.replace(/^(?=\d+$|[XY]$)/, "chr")), megabases(end)]
        : [el("small", {}, chromosome.replace(/^chr/, ""))];
    lane.append(place(el("div", { title: chromosome }, ...labels), chromosome, start, end));
  }
  return lane;
}

export function drawTracks(root, models) {
  root.replaceChildren();
  if (!models.length) return;
  const layout = layOut(models);
  const bins = groupBy(models, (model) => model.missing_rate_bin);
  for (const bin of [...bins.keys()].sort((a, b) => parseFloat(a) - parseFloat(b))) {
    const [low, high] = bin.split("-").map((rate) => Number((100 * rate).toFixed(3)));
    root.append(el("h3", {}, `${low}–${high}% missing`));
    for (const [architecture, group] of groupBy(bins.get(bin), (model) => model.architecture)) {
      const bars = group.map((model) => layout.place(bar(model), model.chromosome, model.start, model.end));
      root.append(el("span", { className: "architecture" }, architecture), el("div", { className: "lane" }, ...bars));
    }
  }
  root.append(axis(layout));
}
