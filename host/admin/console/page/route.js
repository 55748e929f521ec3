// Where the operator is. It is kept in the address, so that it can be shared.

/** @typedef {{ pipeline: string | null, tab: string }} Route */

/** @returns {Route} */
export function currentRoute() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { pipeline: given.get("pipeline"), tab: given.get("tab") ?? "flow" };
}

/**
 * @param {string} pipeline
 * @param {string} [tab]
 */
export function linkTo(pipeline, tab) {
  return `#${new URLSearchParams(tab ? { pipeline, tab } : { pipeline }).toString()}`;
}
