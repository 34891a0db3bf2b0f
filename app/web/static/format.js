// How figures and times read.

export const GIGABYTE = 1e9;
export const UNDEFINED = "–";

export const number = (value) => value.toLocaleString("en");

export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const decimal = (value, digits) => value?.toFixed(digits) ?? UNDEFINED;

/** Never rounds up to 100%, which would claim that nothing is wrong. */
export function percent(share, digits = 1) {
  if (share === null) return UNDEFINED;
  return `${Math.min(100 * share, share < 1 ? 100 - 10 ** -digits : 100).toFixed(digits)}%`;
}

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
