import { byId } from "../dom.js";
import { UNDEFINED, time } from "../format.js";
import { filteredTable } from "../listing.js";

const cells = (entry) => [time(entry.at), entry.user ?? UNDEFINED, entry.action, entry.target, entry.address];

filteredTable(byId("entries"), "/admin/audit", cells)();
