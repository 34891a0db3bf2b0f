// A job's log. A genome's has thousands of lines, so only the latest are shown until the rest is asked for.

import { get } from "./api.js";
import { byId, el, guarded } from "./dom.js";
import { inPageWords } from "./words.js";

const SHOWN_LINES = 200;
const path = `${location.pathname}/log`;
const [list, showAll] = [byId("log"), byId("whole-log")];
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
let limit = SHOWN_LINES;
export let lastLine = 0;

const item = ({ at, message }) =>
  el("li", {}, el("time", { dateTime: at }, clock.format(new Date(at))), el("span", {}, ...inPageWords(message)));

export function addLines(lines) {
  const fresh = lines.filter((line) => line.id > lastLine);
  const following = list.scrollTop + list.clientHeight >= list.scrollHeight - 5;
  lastLine = fresh.at(-1)?.id ?? lastLine;
  list.append(...fresh.map(item));
  for (let excess = list.children.length - limit; excess > 0; excess--) list.firstChild.remove();
  showAll.hidden = list.children.length < limit;
  if (following) list.scrollTop = list.scrollHeight;
}

export async function catchUp() {
  if (limit === SHOWN_LINES) return addLines(await get(`${path}?after=${lastLine}&last=${SHOWN_LINES}`));
  for (let lines; (lines = await get(`${path}?after=${lastLine}`)).length; ) addLines(lines);
}

showAll.onclick = guarded(async () => {
  const lines = [];
  for (let more; (more = await get(`${path}?after=${lines.at(-1)?.id ?? 0}`)).length; ) lines.push(...more);
  [limit, lastLine] = [Infinity, 0];
  list.replaceChildren();
  addLines(lines);
});
