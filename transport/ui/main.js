import { Failure, ping, token } from "./api.js";
import { clearAlert, isFailing, setFailure } from "./alert.js";
import { byId } from "./dom.js";
import { openJob, refreshJob } from "./job.js";
import { refreshJobs } from "./jobs.js";
import { refreshLocks } from "./locks.js";
import { askForToken, needsToken, refusesToken, startLogin, tokenAccepted } from "./login.js";
import { refreshNamespaces } from "./namespaces.js";
import { poll } from "./poll.js";
import { searchAgain } from "./search.js";
import { refreshServers } from "./servers.js";
import { refreshSpaces } from "./spaces.js";
import { refreshUsage } from "./usage.js";

const usualPeriodMs = 2000;
const usagePeriodMs = 30_000; // the server visits every job for it
const pingPeriodMs = 1000;
const pingLimitMs = 2500;

// pollAPI polls while the page has a token, if one is needed, and tells the banner how each round went.
function pollAPI(name, refresh, periodMs = usualPeriodMs) {
  return poll(periodMs, async () => {
    if (needsToken()) return;
    const sent = token.get();
    const error = await refresh().then(() => null, (error) => error);
    if (sent !== token.get() || needsToken()) return;
    if (refusesToken(error)) {
      clearAlert();
      askForToken(error);
      return;
    }
    if (!error && name !== "job") tokenAccepted(); // with no job to show, that round asks nothing
    if (periodMs === usualPeriodMs || !(error instanceof Failure)) setFailure(name, error); // a slow poll's would outlast its cause
  });
}

const wakeServers = pollAPI("servers", () => Promise.all([refreshServers(), refreshNamespaces()]));
const wakeJob = pollAPI("job", refreshJob);
const wakeJobs = pollAPI("jobs", () => Promise.all([refreshSpaces(), refreshLocks(), refreshJobs(wakeJob)]));
const wakeUsage = pollAPI("usage", refreshUsage, usagePeriodMs);
const wakeAll = () => [wakeServers, wakeJobs, wakeJob, wakeUsage].forEach((wake) => wake());

poll(pingPeriodMs, async () => {
  const error = await ping(pingLimitMs).catch((error) => error);
  if (!error && isFailing("ping")) {
    clearAlert();
    wakeAll();
  }
  setFailure("ping", error);
});

addEventListener("hashchange", () => {
  openJob();
  wakeJob();
});
byId("tasks").addEventListener("more", wakeJob);
document.addEventListener("visibilitychange", wakeAll);
startLogin(() => {
  wakeAll();
  searchAgain();
});
