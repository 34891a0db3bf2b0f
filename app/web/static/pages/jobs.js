import { byId } from "../dom.js";
import { jobCells } from "../job_state.js";
import { filteredTable, keepFresh } from "../listing.js";

keepFresh(filteredTable(byId("jobs"), "/jobs?brief=true", jobCells));
