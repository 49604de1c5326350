// What surrounds every view: the navigation, the count of waiting approvals and the state of the connection.

import { button, fill, h } from "./dom.js";
import { decisionHistory } from "./history.js";
import { inbox, watchPending } from "./inbox.js";
import { connect } from "./live.js";
import { newRun } from "./new-run.js";
import { empty, link } from "./parts.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { runtimes } from "./runtimes.js";

/** @import { Identity, Visit } from "./types.js" */

/** @type {Map<string, {title: string, view: (visit: Visit) => HTMLElement}>} */
const PAGES = new Map([
  ["approvals", { title: "Approvals", view: inbox }],
  ["runs", { title: "Runs", view: (visit) => (visit.id === "new" ? newRun : visit.id ? run : runs)(visit) }],
  ["runtimes", { title: "Runtimes", view: runtimes }],
  ["history", { title: "History", view: decisionHistory }],
]);

/** @param {Identity} me @param {AbortSignal} signal @param {() => void} signOut */
export function shell(me, signal, signOut) {
  const counter = h("span", "counter");
  const tabs = [...PAGES].map(([name, { title }]) => link(name, "tab", title, name === "approvals" && counter));
  const status = h("span", "badge", "connecting");
  const banner = h("div", { class: "banner", role: "alert" });
  const main = h("main", { tabindex: "-1" });
  fill(
    document.body,
    h(
      "header",
      "top",
      link("", "brand", h("img", { src: "console/icon.svg", alt: "", width: "24", height: "24" }), "Hostler"),
      h("nav", { "aria-label": "Views" }, tabs),
      h(
        "div",
        "actions",
        status,
        h("span", { class: "me", title: `Signed in with the role ${me.role}` }, me.name),
        button("Sign out", "quiet", () => signOut()),
      ),
    ),
    banner,
    main,
  );

  let title = "";
  let waiting = "";
  const retitle = () => {
    document.title = `${waiting && `(${waiting}) `}${title} · Hostler`;
  };

  let visit = new AbortController();
  function navigate() {
    visit.abort();
    visit = new AbortController();
    const [, name, id = "", query] = /^#\/([^/?]*)\/?([\w-]*)[^?]*\??(.*)/.exec(location.hash) ?? [];
    const current = name || (me.role === "approver" ? "approvals" : "runs");
    const page = PAGES.get(current);
    for (const tab of tabs) tab.ariaCurrent = tab.hash === `#/${current}` ? "page" : null;
    title = page?.title ?? "Not found";
    retitle();
    const view = page?.view({ signal: visit.signal, me, id, query: new URLSearchParams(query) });
    fill(main, view ?? empty("There is no such page", "Choose one above."));
    main.focus();
    scrollTo(0, 0);
  }

  connect(signal, (connected) => {
    status.className = `badge ${connected ? "good" : "bad"}`;
    fill(status, connected ? "live" : "offline");
    if (connected) fill(banner);
    else if (!banner.textContent) fill(banner, "Disconnected. What you see may be out of date. Reconnecting…");
  });
  watchPending(signal, ({ approvals, nextCursor }) => {
    waiting = approvals.length ? `${approvals.length}${nextCursor ? "+" : ""}` : "";
    fill(counter, waiting);
    retitle();
  });
  addEventListener("hashchange", navigate, { signal });
  signal.addEventListener("abort", () => visit.abort());
  navigate();
}
