import { setClusterTrouble } from "./alert.js";
import { get } from "./api.js";
import { badge, count, dotted, el, named, show, table } from "./dom.js";
import { byName } from "./text.js";

export async function refreshServers() {
  const [status, health] = await Promise.all([get("status"), get("cluster")]);
  const { tone, verdict, trouble } = judge(status, health);
  setClusterTrouble(trouble);
  show("health", badge(tone, verdict));
  show("node", dotted(["as seen by ", named(status.id)], status.term > 0 && `term ${status.term}`, status.version));
  show("servers", health.servers.length
    ? table(["Server", "Role", "Address", "Version", "Applied.num", "Lag.num"], health.servers.sort((a, b) => byName(a.id, b.id)).map((server) => row(server, health)))
    : el("p.quiet", "No servers are known yet."));
}

// nsd ui reads a state folder itself while the folder's server is in one of these states.
const folderVerdicts = {
  stopped: { tone: "plain", verdict: "state folder, no server running" },
  unreachable: { tone: "warn", verdict: "state folder, its server out of reach" },
};

function judge(status, { quorum, may_fail: spare, servers }) {
  if (folderVerdicts[status.state]) return folderVerdicts[status.state];
  if (quorum) return { tone: spare ? "good" : "warn", verdict: `quorum held, ${spare || "none"} may fail` };
  if (!status.cluster_id || !servers.length) {
    const rest = "A new cluster starts once every server in --peers is up. A server that joins one must reach it first. " +
      "This server's log says what it waits for.";
    return { tone: "warn", verdict: "no cluster yet", trouble: ["This server has no cluster yet.", rest] };
  }
  const ownCopy = "What you see is this server's own copy, which may be behind.";
  const voters = servers.filter(({ voter }) => voter);
  const answering = voters.filter(({ error }) => !error).length;
  if (2 * answering > voters.length) {
    return { tone: "bad", verdict: "no leader", trouble: ["There is no leader.", `Writes wait until the servers have elected one. ${ownCopy}`] };
  }
  const rest = `This server reaches ${answering} of ${voters.length} voters. Writes fail until a majority is back. ${ownCopy}`;
  return { tone: "bad", verdict: "no quorum", trouble: ["The quorum is lost.", rest] };
}

const roleTones = { leader: "good", follower: "plain", stopped: "plain" };

function row(server, { quorum }) {
  const role = server.error ? badge("bad", "unreachable") : badge(roleTones[server.state] ?? "warn", server.state);
  const lag = quorum ? count(server.lag) : "unknown"; // those that do not answer may be ahead
  const report = server.error ? el("td.quiet", { colspan: 3 }, named(server.error)) : [
    el("td.quiet", named(server.version)),
    el("td.num", { "data-label": "applied" }, count(server.applied_index)),
    el("td.num.lag", { "data-label": "lag" }, lag),
  ];
  return el("tr", { "data-key": server.id }, el("td.short", named(server.id)), el("td", role), el("td.quiet.address", named(server.http)), report);
}
