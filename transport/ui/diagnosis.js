// What is wrong with a job now, worked out from its record, its events and its members.

export const isLive = (member) => member.state === "registered";

export function diagnose({ job, events, members, moreMembers }) {
  const sealed = events?.findLastIndex(({ kind }) => kind === "sealed") ?? -1;
  const sinceSeal = events?.slice(sealed + 1) ?? [];
  const stopped = ["forming", "failed"].includes(job.state) && !job.canceled;
  // With no seal on record, as for a job from before events were kept, the state alone has to tell.
  const failing = Boolean(job.last_failure) && stopped && (sealed < 0 || sinceSeal.some(({ kind }) => kind === "failure"));
  const forming = job.state === "forming" && !moreMembers;
  return {
    failing,
    lost: stopped && job.roles && !moreMembers ? lostMembers(sinceSeal, members) : [],
    vacancies: forming ? vacanciesOf(job, members) : [],
    late: forming ? members.filter((member) => isLive(member) && member.generation < job.generation).map(({ id }) => id) : [],
  };
}

// A reform drops the members that have gone, so only the events still name them.
function lostMembers(events, members) {
  const lost = new Map(events.filter(({ kind }) => kind === "lost").map((event) => [event.member, event]));
  for (const { id } of members) lost.delete(id);
  return [...lost.values()];
}

function vacanciesOf(job, members) {
  const live = Map.groupBy(members.filter(isLive), ({ role }) => role);
  const roles = Object.entries(job.roles).map(([role, { min }]) => ({ role, min, present: live.get(role)?.length ?? 0 }));
  return roles.filter(({ min, present }) => present < min);
}
