/** The HTTP API. Paths are relative, so the page also works under a proxy's prefix. */

import { h } from "./dom.js";
import { getToken, promptForToken, storeToken } from "./token.js";

const TIMEOUT_MS = 30_000;
const UPLOAD_TIMEOUT_MS = 600_000;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Omits empty values, and repeats the name for each element of an array. */
export function buildQuery(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().flatMap((element) => (element ? [[name, element]] : [])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

async function fetchOnce(method, path, body, token) {
  const isFile = body instanceof Blob;
  const headers = {};
  if (body) headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  if (token) headers.Authorization = `Bearer ${token}`;
  try {
    return await fetch(`v1/${path}`, {
      method,
      headers,
      body: isFile ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(isFile ? UPLOAD_TIMEOUT_MS : TIMEOUT_MS),
    });
  } catch (error) {
    if (error.name === "TimeoutError") throw new ApiError(0, "The service is slow to answer.");
    throw new ApiError(0, "The service cannot be reached. Is tipcast still running?");
  }
}

function describeChallenge(status, token) {
  if (status === 403) return "Your token may only read. Enter the one that may write.";
  return token ? "That token was refused. Check it and try again." : "Ask whoever runs tipcast.";
}

/** Resolves to a successful response. A new token is stored only once it has been accepted. */
async function sendRequest(method, path, { body, isBackground = false } = {}) {
  let token = getToken();
  for (;;) {
    const storedToken = getToken();
    const response = await fetchOnce(method, path, body, token);
    const isChallenge = response.headers.has("WWW-Authenticate");
    if (!isChallenge && token !== storedToken) storeToken(token);
    if (response.ok) return response;
    const { status } = response;
    const { detail } = await response.json().catch(() => ({}));
    if (!isChallenge) throw new ApiError(status, detail ?? `The request failed (${status}).`);
    if (getToken() !== storedToken) token = getToken();
    else token = !isBackground && (await promptForToken(describeChallenge(status, token)));
    if (!token) throw new ApiError(status, status === 401 ? "This needs a token." : detail);
  }
}

export const getJson = async (path, parameters = {}, options = {}) =>
  (await sendRequest("GET", path + buildQuery(parameters), options)).json();

/** Resolves to null if the resource does not exist. */
export const getOptionalJson = (path, parameters) =>
  getJson(path, parameters).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** `body` is a JSON value or a file. Throws the reason if it holds a rejected event. */
export async function sendBody(method, path, body) {
  const result = await (await sendRequest(method, path, { body })).json();
  if (result.rejected?.length) throw new ApiError(422, `Rejected: ${result.rejected[0].reason}.`);
  return result;
}

/** A plain link could not carry the token. Excel needs the byte order mark to read UTF-8. */
export async function downloadCsv(path, parameters, fileName) {
  const text = await (await sendRequest("GET", path + buildQuery(parameters))).text();
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
