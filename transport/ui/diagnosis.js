// What is wrong with a job now, worked out from its record, its events and its members.

export const isLive = (member) => member.state === "registered";

// isAbandoned reports whether a job that has not ended has had members to rank, and has no live one.
export const isAbandoned = ({ state, alive, next_vpid: members }) => ["forming", "ready", "degraded"].includes(state) && !alive && members > 0;

export function diagnose({ job, events, members, moreMembers }) {
  const sealed = events?.findLastIndex(({ kind }) => kind === "sealed") ?? -1;
  const sinceSeal = events?.slice(sealed + 1) ?? [];
  const stopped = ["forming", "failed"].includes(job.state) && !job.canceled;
  // With no seal on record, as for a job from before events were kept, the state alone has to tell.
  const failing = Boolean(job.last_failure) && stopped && (sealed < 0 || sinceSeal.some(({ kind }) => kind === "failure"));
  const forming = job.state === "forming" && !moreMembers;
  const losses = stopped && job.roles && !moreMembers ? sinceSeal.filter(({ kind }) => kind === "lost") : [];
  const dropped = droppedMembers(losses, members);
  return {
    failing,
    cause: causeOf(events ?? []),
    dropped,
    lost: job.timed_out + members.filter(({ reason }) => reason).length + dropped.length + unnamedLosses(losses, members),
    vacancies: forming ? vacanciesOf(job, members) : [],
    late: forming ? members.filter((member) => isLive(member) && member.generation < job.generation).map(({ id }) => id) : [],
  };
}

// causeOf returns the event of the last failure. Later ones of its generation only add output.
function causeOf(events) {
  const failures = events.filter(({ kind }) => kind === "failure");
  return failures.find(({ generation }) => generation === failures.at(-1).generation);
}

// A reform drops the members that have gone, so only the events still name them.
function droppedMembers(losses, members) {
  const dropped = new Map(losses.map((event) => [event.member, event]));
  for (const { id } of members) dropped.delete(id);
  return [...dropped.values()];
}

// Of many that go at once, the last to get an event counts the rest. They are dropped when it is.
function unnamedLosses(losses, members) {
  return losses.filter(({ member }) => !members.some(({ id }) => id === member)).reduce((sum, { more_lost: more = 0 }) => sum + more, 0);
}

function vacanciesOf(job, members) {
  const live = Map.groupBy(members.filter(isLive), ({ role }) => role);
  const roles = Object.entries(job.roles).map(([role, { min }]) => ({ role, min, present: live.get(role)?.length ?? 0 }));
  return roles.filter(({ min, present }) => present < min);
}
