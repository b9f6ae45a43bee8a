// Talks to the planner that has served the page, and knows of the others in case that one dies.

const timeoutMs = 8000;
const replicasPeriodMs = 10000;
const tokenLifeMs = 7 * 24 * 3600 * 1000;

/** The token is missing or wrong. */
export class Locked extends Error {}
/** The planner has answered, but has nothing to show. */
export class Missing extends Error {}
/** It has answered that no planner leads. */
export class Leaderless extends Error {}
/** It has not answered. */
export class Unreachable extends Error {}

export const forgetToken = () => localStorage.removeItem('token');

export function token() {
  if (Date.now() > Number(localStorage.getItem('expires'))) forgetToken();
  return localStorage.getItem('token') ?? '';
}

/** Takes a token, or a link that has one. All tabs of this address share it. */
export function keepToken(text) {
  const found = text.trim().match(/(?:^|[#?&]token=)(\w+)(?:$|&)/);
  if (!found) return;
  localStorage.setItem('expires', Date.now() + tokenLifeMs);
  localStorage.setItem('token', found[1]);
}

/** The address of the planner that answers, as the others know it. */
let own = location.host;

export async function get(path) {
  const headers = { Authorization: `Bearer ${token()}` };
  let response;
  let text;
  try {
    response = await fetch(`api${path}`, { headers, signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch (error) {
    throw new Unreachable(error.message);
  }
  own = response.headers.get('Relight-Replica') ?? own;
  if (response.ok) return JSON.parse(text);
  // Any other status comes from a proxy in between.
  throw new ({ 401: Locked, 404: Missing, 503: Leaderless }[response.status] ?? Unreachable)(text);
}

let replicas = [];
let replicasDueAt = 0;

export async function learnOfReplicas() {
  if (Date.now() < replicasDueAt) return;
  ({ planners: replicas } = await get('/planners'));
  // One that has just started may not be listed yet.
  replicasDueAt = Date.now() + (replicas.length > 1 ? replicasPeriodMs : replicasPeriodMs / 4);
}

/** HOST:PORT of each, as last heard. */
export const otherReplicas = () =>
  replicas.map((replica) => replica.http).filter((address) => address !== own);
