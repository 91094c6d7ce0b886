// A job's events, newest first, with each failure's output.
import { orNone, pages, read } from "./api.js";
import { badge, byId, dotted, el, named, plural } from "./dom.js";
import { sideKeys } from "./keyboard.js";
import { messageLine, output } from "./terminal.js";
import { ago, localTime } from "./time.js";

let held = {};

// readEvents returns null if the job is gone. Outputs make events large, so it first asks whether they have
// changed: the last one may be rewritten, and a failure's is when the job's last_failure is.
export async function readEvents(job) {
  const path = `jobs/${job.job}/events`;
  const last = held.id === job.job ? held.events.at(-1) : undefined;
  const tail = await read(path, { after: last ? last.seq - 1 : 0, limit: 2 }).catch(orNone);
  if (!tail) return null;
  const stampOf = (items) => JSON.stringify([job.job, job.last_failure, items]);
  if (stampOf(tail.items) !== held.stamp) {
    const events = [];
    for await (const { items } of pages(path)) events.push(...items);
    held = { id: job.job, events, stamp: stampOf(events.slice(-1)) };
  }
  return held.events;
}

const tones = { failure: "bad", failed: "bad", lost: "bad", excluded: "warn", sealed: "good", finished: "good" };

export function timeline({ events, failing, cause }) {
  if (!events?.length) return null;
  const rows = events.flatMap((event, i) => {
    const dropped = event.seq - (events[i - 1]?.seq ?? 0) - 1;
    return [dropped > 0 && el("li.quiet", `${plural(dropped, "event")} no longer kept`), row(event, failing && event === cause)];
  });
  return [el("h3", "Timeline", el("span", "newest first, in your time zone")), el("ol.events.scroll", { tabindex: 0 }, rows.reverse())];
}

function row({ seq, at, kind, generation, message, member, host, rank, output: printed }, open) {
  const where = dotted(`generation ${generation}`, rank !== undefined && `rank ${rank}`, named(host), member !== host && named(member), ago(at));
  return el("li", { "data-key": seq },
    el("span.quiet", localTime(at)),
    el("span", badge(tones[kind] ?? "plain", kind)),
    el("div", messageLine(message), " ", el("span.quiet.small.where", where),
      // A refresh leaves "open" to the reader, so an event that turns out to be the cause needs a new key.
      printed && el("details", { open, "data-key": open ? "cause" : "other" }, el("summary", { tabindex: -1 }, "Output"), output(printed))));
}

sideKeys(byId("timeline"), "summary, .output");
