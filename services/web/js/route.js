/** The URL fragment, as in #/inbox?target=@acme, is the only store of a view's state. */

import { buildQuery } from "./api.js";

function parseFragment() {
  const [, view = "", search = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { view, parameters: new URLSearchParams(search) };
}

export const getView = () => parseFragment().view;

export const getParameter = (name) => parseFragment().parameters.get(name) ?? "";

export const getParameterList = (name) => parseFragment().parameters.getAll(name);

export const buildLink = (view, parameters = {}) => `#/${view}${buildQuery(parameters)}`;

/** The current URL with `changes` applied, its parameters in a canonical order. */
export function buildRelativeLink(changes = {}) {
  const { view, parameters } = parseFragment();
  const names = [...new Set([...parameters.keys(), ...Object.keys(changes)])].sort();
  const getValue = (name) =>
    Object.hasOwn(changes, name) ? changes[name] : parameters.getAll(name);
  return buildLink(view, Object.fromEntries(names.map((name) => [name, getValue(name)])));
}

/** Applies `changes` without adding a history entry. */
export function updateParameters(changes) {
  history.replaceState(null, "", buildRelativeLink(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Calls `listener` now, and whenever one of the parameters `names` changes. */
export function watchParameters(signal, names, listener) {
  let previous;
  function checkParameters() {
    const current = JSON.stringify(names.map(getParameterList));
    if (current === previous) return;
    previous = current;
    listener();
  }
  addEventListener("hashchange", checkParameters, { signal });
  checkParameters();
}
