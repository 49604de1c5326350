// Starts the page: signs in, then hands over to the shell.

import { get, post, Refusal } from "./api.js";
import { setToken, token } from "./credential.js";
import { fill } from "./dom.js";
import { empty, loading } from "./parts.js";
import { shell } from "./shell.js";
import { signIn } from "./sign-in.js";
import { pause } from "./stream.js";

/** @import { Identity } from "./types.js" */

const CODE = "#code=";
let session = new AbortController();

function restart() {
  session.abort();
  session = new AbortController();
  return session.signal;
}

/** @param {unknown} [why] */
function signOut(why) {
  restart();
  setToken(null);
  document.title = "Sign in · Hostler";
  fill(
    document.body,
    signIn(why, (pasted) => {
      setToken(pasted);
      start();
    }),
  );
}

async function redeemLink() {
  const code = location.hash.slice(CODE.length);
  history.replaceState(null, "", location.pathname);
  /** @type {{token: string}} */
  const reply = await post("console/sessions", { code });
  setToken(reply.token);
}

async function start() {
  const signal = restart();
  fill(document.body, loading());
  const badLink = location.hash.startsWith(CODE) ? await redeemLink().catch((error) => error) : null;
  if (!token()) return signOut(badLink);
  while (!signal.aborted) {
    try {
      /** @type {Identity} */
      const me = await get("v1/whoami");
      if (!signal.aborted) shell(me, signal, signOut);
      return;
    } catch (error) {
      if (signal.aborted) return;
      fill(document.body, empty(error instanceof Refusal ? error.message : String(error), "Trying again…"));
      await pause(2000);
    }
  }
}

addEventListener("unauthorized", () => signOut("That token is unknown, revoked or expired."));
addEventListener("hashchange", () => location.hash.startsWith(CODE) && start());
start();
