// Calls the HTTP API. Paths are relative, so the console also works under a proxy's prefix.

import { token } from "./credential.js";

const PATIENCE_MS = 30_000;

export class Refusal extends Error {
  /** @param {number} status 0 if there was no reply. @param {{message: string, hint?: string}} error */
  constructor(status, { message, hint }) {
    super(message);
    this.status = status;
    this.hint = hint;
  }
}

/** @typedef {{body?: object, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/** @param {string} method @param {string} path @param {Options} options */
export async function request(method, path, { body, headers, signal = AbortSignal.timeout(PATIENCE_MS) } = {}) {
  const bearer = token();
  const response = await fetch(path, {
    method,
    signal,
    cache: "no-store",
    headers: { ...(bearer && { Authorization: `Bearer ${bearer}` }), ...headers },
    body: body ? JSON.stringify(body) : null,
  }).catch(() => {
    throw new Refusal(0, { message: "The server does not answer.", hint: "Check that `hostler serve` is running." });
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  if (response.status === 401 && path.startsWith("v1/") && bearer === token()) dispatchEvent(new Event("unauthorized"));
  throw new Refusal(response.status, reply?.error ?? { message: `The server answered ${response.status}.` });
}

/**
 * An approver must not be shown a rounded id.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
function keepLargeIntegers(_, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return isRounded ? BigInt(context?.source ?? "") : value;
}

/** @param {Response} response */
const json = async (response) => JSON.parse(await response.text(), keepLargeIntegers);

/** @template Reply @param {string} path @returns {Promise<Reply>} */
export const get = (path) => request("GET", path).then(json);

/** @template Reply @param {string} path @param {object} body @param {Record<string, string>} headers @returns {Promise<Reply>} */
export const post = (path, body = {}, headers = {}) => request("POST", path, { body, headers }).then(json);
