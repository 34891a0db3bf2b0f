// Tables whose rows come from the API.

import { get, sleep } from "./api.js";
import { byId, el, showProblem, tell } from "./dom.js";
import { number } from "./format.js";

const PER_PAGE = 50;
const REFRESH_MS = 1500;

/** Redraws only the rows that changed, and keeps the keyboard's place. `cells` gives the contents of an item's row. */
export function fillTable(listing, items, cells) {
  const table = listing.querySelector("table");
  const [headings, body] = [table.tHead.rows[0].cells, table.tBodies[0]];
  const focusKey = (element) => element.ariaLabel ?? element.href;
  const focused = body.contains(document.activeElement) && focusKey(document.activeElement);
  items.forEach((item, index) => {
    const [old, drawnFrom] = [body.rows[index], JSON.stringify(item)];
    if (old?.drawnFrom === drawnFrom) return;
    const row = el("tr", { drawnFrom });
    cells(item).forEach((content, column) => {
      const cell = row.appendChild(el("td", { className: headings[column].className }, ...[content].flat()));
      cell.dataset.heading = headings[column].textContent; // a phone shows it beside the value
    });
    old ? old.replaceWith(row) : body.append(row);
  });
  while (body.rows.length > items.length) body.deleteRow(-1);
  if (focused) [...body.querySelectorAll("a, button")].find((e) => focusKey(e) === focused)?.focus({ preventScroll: true });
  table.hidden = !items.length;
  listing.querySelector(".empty").hidden = items.length > 0;
}

/** Shows one page of `load(page, perPage) -> {items, total}`. Returns a function that redraws it, or goes to a page. */
export function pagedTable(listing, load, cells, page = 1) {
  const pager = listing.querySelector(".pager");
  const [previous, next] = pager.querySelectorAll("button");
  let latest = 0;
  async function show(wanted = page) {
    page = wanted;
    const ticket = ++latest;
    const { items, total } = await load(page, PER_PAGE);
    if (ticket !== latest) return; // a later request has overtaken this one
    if (!items.length && page > 1) return show(Math.max(1, Math.min(page - 1, Math.ceil(total / PER_PAGE))));
    fillTable(listing, items, cells);
    const before = (page - 1) * PER_PAGE;
    pager.firstChild.textContent = `${number(before + 1)} to ${number(before + items.length)} of ${number(total)}`;
    pager.hidden = total <= PER_PAGE;
    previous.disabled = page === 1;
    next.disabled = before + items.length >= total;
  }
  previous.onclick = () => show(page - 1);
  next.onclick = () => show(page + 1);
  return show;
}

/** The filter form as a query. Commas part the values of one menu's choice. */
export function filterQuery() {
  const query = new URLSearchParams();
  for (const field of byId("filter").querySelectorAll("[name]")) {
    const values = field.options ? field.value.split(",") : [field.value];
    for (const value of values.filter(Boolean)) query.append(field.name, value);
  }
  return query;
}

/** A paged table of an API route, narrowed by the filter form. The address keeps both, for Back and for links. */
export function filteredTable(listing, path, cells, onTotal = () => {}) {
  const filter = byId("filter");
  const defaults = new FormData(filter);
  const asked = new URLSearchParams(location.search);
  for (const name of defaults.keys()) if (asked.has(name)) filter.elements[name].value = asked.get(name);

  async function load(page, perPage) {
    const changed = new URLSearchParams([...new FormData(filter)].filter(([name, value]) => value !== defaults.get(name)));
    listing.classList.toggle("filtered", changed.size > 0);
    if (page > 1) changed.set("page", page);
    const search = changed.size ? `?${changed}` : "";
    if (search !== location.search) history.replaceState(null, "", location.pathname + search);
    const found = await get(`${path}${path.includes("?") ? "&" : "?"}${filterQuery()}&page=${page}&per_page=${perPage}`);
    onTotal(found.total);
    return found;
  }

  const show = pagedTable(listing, load, cells, Math.max(1, parseInt(asked.get("page")) || 1));
  filter.oninput = filter.onsubmit = (event) => {
    event.preventDefault();
    show(1);
  };
  return show;
}

/** Refreshes for as long as the page is in view, riding out a server's restart. */
export async function keepFresh(refresh) {
  for (let failed = false; ; await sleep(REFRESH_MS)) {
    if (document.hidden) continue;
    try {
      await refresh();
      if (failed) tell(byId("problem"), "");
      failed = false;
    } catch (error) {
      showProblem(error);
      failed = true;
    }
  }
}
