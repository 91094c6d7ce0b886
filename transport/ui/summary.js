// The top of a job's card: its facts, and notes on what went wrong and what it waits for.
import { jobTitle } from "./address.js";
import { conditionOf } from "./condition.js";
import { isAbandoned } from "./diagnosis.js";
import { count, dotted, el, named, plural } from "./dom.js";
import { launchFacts } from "./launches.js";
import { terminal } from "./terminal.js";
import { byName } from "./text.js";
import { ago } from "./time.js";

const maxNames = 100;

const fact = (label, value) => value != null && value !== false && el("div", el("dt", label), el("dd", value));
const note = (tone, key, headline, ...rest) => el(`div.note.${tone}`, { "data-key": key }, headline, rest);
const text = (message) => el("pre", terminal(message));

export function summary(view) {
  const { job, queue, launches } = view;
  const abandoned = isAbandoned(job);
  return [
    el("h2.title", jobTitle(job), conditionOf(job, queue).badge), facts(view), launchFacts(launches),
    abandoned ? abandonedNote(view) : endNote(job), failureNote(view), !abandoned && waitNotes(view),
  ];
}

function facts({ job, lost }) {
  return el("dl",
    fact("ID", job.job),
    fact("owner", named(job.owner)),
    fact("created", ago(job.created_at)),
    fact("ended", ago(job.ended_at)),
    job.roles && [fact("generation", count(job.generation)), fact("restarts", count(job.restarts))],
    fact("live", count(job.alive)),
    fact("lost", lost > 0 && el("span.bad", count(lost))),
    fact("waiting", job.waiting > 0 && count(job.waiting)),
    Object.entries(job.roles ?? {}).map(([role, { min, max }]) =>
      fact(["role ", named(role)], min === max ? count(min) : `${count(min)}–${count(max)}`)),
    fact("excluded", job.excluded && dotted(...job.excluded.map(named))));
}

function endNote({ abort_message: message, canceled }) {
  return message && note(canceled ? "plain" : "bad", "end", el("strong", canceled ? "Canceled" : "Failed"), text(message));
}

function abandonedNote({ job, events, vacancies }) {
  const needed = vacancies.reduce((sum, { min }) => sum + min, 0);
  const loss = events?.findLast(({ kind }) => kind === "lost");
  const cause = job.state === "forming"
    ? `It ${job.generation > 1 ? "could not start again" : "never started"}: it needs ${plural(needed, "member")}, and its launchers went before that many were there.`
    : loss?.message;
  return note("bad", "end", [el("strong", "Abandoned"), ": it has not ended, and its launchers are gone."], cause && el("p", named(cause)));
}

function failureNote({ job, failing }) {
  const { rank, host, message, at } = job.last_failure ?? {};
  if (!job.last_failure || (message === job.abort_message && !host)) return null;
  const recovered = ["ready", "finished"].includes(job.state) && !isAbandoned(job);
  const headline = failing ? "Last failure" : recovered ? "Recovered from a failure" : "An earlier failure";
  return note(failing ? "bad" : "plain", "failure",
    dotted(el("strong", headline), ago(at), rank !== undefined && `rank ${rank}`, named(host)), text(message));
}

function waitNotes({ job, vacancies, late }) {
  const severalRoles = Object.keys(job.roles ?? {}).length > 1;
  return [
    vacancies.map(({ role, min, present }) => note("warn", `role ${role}`,
      el("strong", `It waits for ${plural(min - present, "more member")}`, severalRoles && [" as ", named(role)]),
      `: ${count(present)} of ${count(min)} ${present === 1 ? "is" : "are"} here.`)),
    late.length > 0 && note("warn", "late", el("strong", `It waits for ${plural(late.length, "member")} to rejoin`), names(late, late.length)),
  ];
}

function names(ids, total) {
  const shown = ids.toSorted(byName).slice(0, maxNames);
  return el("p.names", { tabindex: 0 }, shown.map(named), total > shown.length && el("span", `and ${count(total - shown.length)} more`));
}

export function barrierNotes({ items, next }) {
  return [
    items.toSorted((a, b) => byName(a.name, b.name)).map(({ name, absent, missing }) =>
      note("warn", name, el("strong", "Barrier ", named(name)), ` waits for ${plural(absent, "member")}`, names(missing, absent))),
    next && el("p.quiet", "More barriers are open."),
  ];
}
