// How a job was launched, which its launchers record in its keys.
import { decode, parseOrNull, read } from "./api.js";
import { count, el, named } from "./dom.js";
import { byName } from "./text.js";

const maxLaunches = 100;
const maxValues = 5;

export async function readLaunches(job) {
  const { items } = await read(`jobs/${job.job}/meta`, { prefix: "nsd/launch/", limit: maxLaunches });
  return items.map(({ value }) => parseOrNull(decode(value))).filter(Boolean);
}

const fields = {
  command: ({ command }) => command,
  folder: ({ folder }) => folder,
  "Slurm job": ({ slurm_job: id, slurm_restart_count: requeues }) => (id && requeues ? `${id} (requeue ${requeues})` : id),
  logs: ({ logs }) => logs,
};

export function launchFacts(launches) {
  const rows = Object.entries(fields).map(([label, field]) => {
    const values = [...new Set(launches.map(field))].filter((value) => value && typeof value === "string").sort(byName);
    return values.length > 0 && [el("dt", label), el("dd", values.slice(0, maxValues).map((value) => el("div", named(value))),
      values.length > maxValues && el("div.quiet", `and ${count(values.length - maxValues)} more`))];
  });
  return rows.some(Boolean) && el("dl.launches", rows);
}
