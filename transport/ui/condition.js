// How a job is doing, in a badge, and how soon it needs a look.
import { isAbandoned } from "./diagnosis.js";
import { badge, count } from "./dom.js";
import { dayMs, msSince } from "./time.js";

// A job's urgency is its place in the list.
export const urgencies = { broken: 0, waiting: 1, stopped: 2, active: 3, idle: 4 };

export const taskTotal = (queue) => (queue ? queue.pending + queue.running + queue.done + queue.dead : 0);

// conditionOf takes a job, and the counts of its queue if they are known.
export function conditionOf(job, queue) {
  const { broken, waiting, stopped, active, idle } = urgencies;
  const is = (tone, text, urgency) => ({ text, urgency, badge: badge(tone, text) });
  const unfinished = queue?.pending + queue?.running > 0;
  const busy = job.alive > 0 || unfinished;

  if (job.canceled) return is("plain", "canceled", idle);
  if (job.state === "failed") return is("bad", "failed", msSince(job.ended_at) < dayMs ? stopped : idle);
  if (isAbandoned(job)) return is("bad", "abandoned", stopped);
  if (job.state === "degraded") return is("bad", "degraded", broken);
  if (queue?.dead) return is("bad", `${count(queue.dead)} dead`, unfinished ? broken : stopped);
  if (job.state === "finished") return is("plain", "finished", idle);
  if (job.state === "forming") return busy ? is("warn", "forming", waiting) : is("plain", "forming", idle);
  if (unfinished && !job.alive) return is("warn", "no workers", waiting);
  if (queue?.unrunnable) return is("warn", `${count(queue.unrunnable.tasks)} too large`, waiting);
  if (busy) return is(queue ? "good" : "plain", job.state, active);
  return is("plain", taskTotal(queue) ? "done" : job.state, idle);
}
