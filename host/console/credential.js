// Keeps the bearer token. Unlike a cookie, local storage belongs to one port and is never sent by itself.

const KEY = `hostler.token:${location.pathname}`;

/** The token of this page. It is all there is where storage is forbidden. @type {string | null} */
let current = null;
try {
  current = localStorage.getItem(KEY);
} catch {}

export const token = () => current;

/** @param {string | null} value */
export function setToken(value) {
  current = value;
  try {
    if (value) localStorage.setItem(KEY, value);
    else localStorage.removeItem(KEY);
  } catch {}
}

// Signing in or out in one tab does so in all of them.
addEventListener("storage", ({ key }) => key === KEY && location.reload());
