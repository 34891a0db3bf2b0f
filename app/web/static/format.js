// How figures and times read.

export const GIGABYTE = 1e9;
export const UNDEFINED = "–";

export const number = (value) => value.toLocaleString("en");

export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

// Rounding up to 1 would claim that nothing is wrong.
const shortOfOne = (value, digits) => (value < 1 ? Math.min(value, 1 - 0.1 ** digits) : value);

export const decimal = (value, digits) => (value === null ? UNDEFINED : shortOfOne(value, digits).toFixed(digits));

export const percent = (share, digits = 1) =>
  share === null ? UNDEFINED : `${(100 * shortOfOne(share, digits + 2)).toFixed(digits)}%`;

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 5);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const localDay = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export const time = (iso) => localTime.format(new Date(iso));

export const day = (iso) => localDay.format(new Date(iso));

export const describePanel = (panel) =>
  [panel.species, panel.build, counted(panel.samples, "sample"), counted(panel.sites, "site")].filter(Boolean).join(" · ");
