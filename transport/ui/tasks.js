// A job's queue: its counts, and its dead, running and pending tasks.
import { decode, parseOrNull, read } from "./api.js";
import { taskTotal } from "./condition.js";
import { badge, bar, byId, count, dotted, el, named, plural } from "./dom.js";
import { sideKeys } from "./keyboard.js";
import { messageLine, output } from "./terminal.js";
import { age, ago } from "./time.js";

const firstLimit = 20;
const maxLimit = 1280;
const maxPayloadChars = 2000;
const headings = { dead: "Dead tasks", running: "Running tasks", pending: "Pending tasks" };

let limits = {}; // of the job shown, how many tasks to list in each state

export async function readTasks(job, queue) {
  if (limits.job !== job.job) limits = { job: job.job, dead: firstLimit, running: firstLimit, pending: firstLimit / 4 };
  const lists = [];
  for (const state of Object.keys(headings).filter((state) => queue[state])) {
    const limit = limits[state];
    const { items, next } = await read(`jobs/${job.job}/tasks`, { state, limit });
    lists.push({ state, items, next, canGrow: items.length === limit && limit < maxLimit });
  }
  return lists;
}

const states = [["good", "done"], ["busy", "running"], ["bad", "dead"], ["plain", "pending"]];

export function queueSummary(queue) {
  return (taskTotal(queue) > 0 || queue.draining) && [
    el("h3", "Queue", queue.draining && badge("warn", "draining"),
      el("span", `${plural(queue.busy_workers, "worker")} busy, ${count(queue.idle_workers)} idle`)),
    bar(taskTotal(queue), ...states.map(([tone, state]) => [tone, queue[state]])),
    el("p.keys", states.map(([tone, state]) => el("span", el(`i.dot.${tone}`), `${count(queue[state])} ${state}`))),
    queue.unrunnable && tooLarge(queue.unrunnable),
  ];
}

function tooLarge({ tasks, sizes }) {
  return el("div.note.warn", el("strong", `No live worker is large enough for ${plural(tasks, "task")}`),
    sizes.slice(0, 3).map(({ task, needs }) => el("p", `Task ${task} needs ${sizeOf(needs)}.`)));
}

// Each GPU comes with a slot.
const sizeOf = ({ gpus = 0, cpus = 0 }) => [gpus && plural(gpus, "GPU"), cpus > gpus && plural(cpus, "slot")].filter(Boolean).join(" and ");

export function taskLists({ tasks, queue }) {
  return tasks.filter(({ items }) => items.length).map(({ state, items, next, canGrow }) => el(`div.${state}`, { "data-key": state },
    el("h3", headings[state],
      next && el("span", `the first ${count(items.length)} of ${count(queue[state])} `, canGrow && el("button", { value: state }, "Show more"))),
    el("ol.tasks.scroll", { tabindex: 0 }, items.map(row))));
}

function row(task) {
  const [cause, ...printed] = task.message?.split("\n") ?? [];
  const dead = task.state === "dead";
  const time = dead ? ago(task.ended_at) : task.state === "running" && task.started_at && ["for ", age(task.started_at)];
  return el("li", { "data-key": task.task },
    el("span.quiet.num", task.task),
    el("div",
      el("p.parameters", parameters(task.payload)),
      el("p.quiet.small", dotted(named(task.name), task.needs && sizeOf(task.needs), task.attempt && `attempt ${task.attempt}`, named(task.host ?? task.member), time)),
      cause && el(dead ? "p.bad" : "p.quiet", !dead && "Before: ", messageLine(cause)),
      printed.some(Boolean) && output(printed.join("\n"))));
}

// parameters shows a CSV row by column, and any other payload as its text.
function parameters(base64) {
  const text = decode(base64);
  if (text.length > maxPayloadChars) return [named(text.slice(0, maxPayloadChars)), el("span.quiet", `and ${count(text.length - maxPayloadChars)} more characters`)];
  const columns = text.startsWith("{") ? Object.entries(parseOrNull(text) ?? {}) : [];
  if (!columns.length || columns.some(([, value]) => typeof value !== "string")) return named(text) || el("span.quiet", "no payload");
  return columns.map(([name, value]) => el("span", el("span.quiet", named(name), "="), named(value)));
}

sideKeys(byId("tasks"), ".output");
byId("tasks").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  limits[target.value] = Math.min(4 * limits[target.value], maxLimit);
  byId("tasks").dispatchEvent(new Event("more"));
});
