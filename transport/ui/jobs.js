// The list of jobs, with those that need attention first.
import { jobLink, offerFallback } from "./address.js";
import { read } from "./api.js";
import { conditionOf, taskTotal, urgencies } from "./condition.js";
import { byId, count, dotted, el, named, plural, show, table } from "./dom.js";
import { keepInAddress } from "./fields.js";
import { arrowKeys } from "./keyboard.js";
import { queueOf, refreshQueues } from "./queues.js";
import { fold } from "./text.js";
import { age } from "./time.js";

const maxNewest = 250;
const maxActive = 1000;

let listed = null; // the jobs by their IDs, once they are read
let leftOut = ""; // says which are not among them
let chosen; // the ID of the job on the card

export function markChosen(id) {
  if (id === chosen) return;
  chosen = id;
  drawJobs();
}

export async function refreshJobs(onNewFallback) {
  const [newest, active] = await Promise.all([
    read("jobs", { order: "newest", limit: maxNewest }),
    read("jobs", { order: "newest", limit: maxActive, active: true }),
  ]);
  const jobs = [...newest.items, ...active.items.map((job) => ({ ...job, active: true }))];
  listed = new Map(jobs.map((job) => [job.job, job]));
  const activeOnes = active.next ? `newest ${count(active.items.length)} active ones` : "active ones";
  leftOut = newest.next && `These are the newest ${newest.items.length} jobs and the ${activeOnes}. Search finds the others.`;
  drawJobs(); // many queues take a while
  await refreshQueues(listed);
  if (offerFallback(inOrder().map(({ job }) => job))) onNewFallback();
  drawJobs();
}

function inOrder() {
  const entries = [...listed.values()].map((job) => ({ job, ...conditionOf(job, queueOf(job)) }));
  return entries.sort((a, b) => a.urgency - b.urgency || b.job.job - a.job.job);
}

const needsAttention = ({ urgency }) => urgency < urgencies.active;
const views = { attention: needsAttention, active: ({ job }) => job.active };

function matchesFilter({ job, text }) {
  const words = fold(byId("filter").value).split(/\s+/);
  const facts = fold([job.job, job.label, job.name, job.owner, job.state, text].join("\n"));
  return words.every((word) => facts.includes(word));
}

function drawJobs() {
  if (!listed) return;
  const all = inOrder();
  const urgent = all.filter(needsAttention).length;
  const rows = all.filter(views[byId("view").value] ?? Boolean).filter(matchesFilter);
  show("attention", urgent > 0 && el("span.bad", `${count(urgent)} ${urgent === 1 ? "needs" : "need"} attention`));
  show("jobs", rows.length
    ? table(["ID.num", "Job", "State", "Age.num"], rows.map(row))
    : el("p.quiet", all.length ? "No listed job matches." : "There are no jobs."));
  show("left-out", leftOut);
}

function row({ job, badge }) {
  const queue = queueOf(job);
  const details = dotted(
    named(job.owner),
    job.alive && `${count(job.alive)} live`,
    job.restarts && plural(job.restarts, "restart"),
    taskTotal(queue) && `${count(queue.done)} of ${count(taskTotal(queue))} done`);
  return el(job.job === chosen ? "tr.chosen" : "tr", { "data-key": `row ${job.job}` },
    el("td.num.quiet", job.job), el("td.fill", jobLink(job), el("div.quiet.small", details)), el("td", badge), el("td.num.quiet", age(job.created_at)));
}

keepInAddress("filter", drawJobs);
keepInAddress("view", drawJobs);
arrowKeys(byId("jobs"), "a");
