// The card of one job: reads all its parts, and then draws them together.
import { findJob, wantedJob } from "./address.js";
import { orNone, read } from "./api.js";
import { diagnose } from "./diagnosis.js";
import { byId, el, named, show } from "./dom.js";
import { clearGrid, drawGrid } from "./grid.js";
import { markChosen } from "./jobs.js";
import { readLaunches } from "./launches.js";
import { readMembers } from "./members.js";
import { barrierNotes, summary } from "./summary.js";
import { queueSummary, readTasks, taskLists } from "./tasks.js";
import { readEvents, timeline } from "./timeline.js";

const maxBarriers = 10;

let shownID;

export async function refreshJob() {
  const wanted = wantedJob();
  if (wanted === undefined) return showMessage("A job's history, tasks and ranks appear here.");
  const job = await findJob(wanted);
  const parts = job && (await readParts(job).catch(orNone));
  if (wanted !== wantedJob()) return;
  if (!parts) return showMessage("There is no job “", named(wanted), "”.");
  if (job.job !== shownID) showMessage();
  shownID = job.job;
  markChosen(shownID);
  draw({ ...parts, ...diagnose(parts) });
}

async function readParts(job) {
  const path = `jobs/${job.job}`;
  const [queue, barriers] = await Promise.all([read(`${path}/queue`), read(`${path}/barriers`, { limit: maxBarriers })]);
  const [events, members, tasks, launches] = await Promise.all([readEvents(job), readMembers(job), readTasks(job, queue), readLaunches(job)]);
  return { job, queue, barriers, events, tasks, launches, ...members };
}

function draw(view) {
  show("summary", summary(view));
  show("barriers", barrierNotes(view.barriers));
  show("queue", queueSummary(view.queue));
  show("tasks", taskLists(view));
  show("timeline", timeline(view));
  drawGrid(view);
}

function showMessage(...message) {
  shownID = undefined;
  markChosen(shownID);
  show("summary", el("p.quiet", message));
  for (const part of ["barriers", "queue", "tasks", "timeline"]) show(part);
  clearGrid();
}

// A narrow screen shows either the job in the address or all the rest.
const chooseLayout = () => byId("main").classList.toggle("one-job", Boolean(location.hash));

// openJob follows a change of the address.
export function openJob() {
  const focused = document.activeElement;
  showMessage("Loading…");
  chooseLayout();
  const card = byId(location.hash ? "job" : "jobs");
  if (!focused.checkVisibility()) card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

byId("skip").addEventListener("click", () => byId(byId("job").checkVisibility() ? "job" : "jobs").focus());
chooseLayout();
