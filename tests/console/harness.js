// A real server and a real browser for each test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";

const { HOSTLER_BIN, CHROMIUM, CONSOLE_FROM_DISK, CONSOLE_SCREENSHOTS } = process.env;

export const RUNTIMES = [
  { id: "demo", type: "fake", capabilities: ["agent.echo", { name: "agent.edit", mutationClass: "write" }] },
  { id: "slow", type: "fake", capabilities: ["agent.research"], autoCompleteMs: 3_000_000 },
  {
    id: "coder",
    type: "command",
    protocol: "jsonl",
    capabilities: [{ name: "agent.code", command: ["node", "agent.mjs"] }],
  },
];

class Server {
  dir = mkdtempSync(join(tmpdir(), "hostler-"));

  configure(runtimes) {
    writeFileSync(join(this.dir, "agent-runtimes.json"), JSON.stringify(runtimes));
  }

  /** On the same port as before, if there was one. */
  async start() {
    const args = ["serve", "--json", "--dir", this.dir, "--grace", "0s", "--listen", this.listen ?? "127.0.0.1:0"];
    this.process = spawn(HOSTLER_BIN, args, {
      stdio: ["ignore", "pipe", "inherit"],
      env: { ...process.env, HOSTLER_LOG: "error" },
    });
    this.exit = once(this.process, "exit");
    for await (const line of createInterface(this.process.stdout)) {
      const { url, listen, console: link } = JSON.parse(line);
      return Object.assign(this, { url, listen, link });
    }
    assert.fail("the server did not start");
  }

  async stop(signal) {
    this.process.kill(signal);
    await this.exit;
  }

  token(role) {
    return readFileSync(join(this.dir, ".hostler", `${role}.token`), "utf8").trim();
  }

  async call(path, body, role = "approver") {
    const headers = { Authorization: `Bearer ${this.token(role)}` };
    const response = await fetch(`${this.url}/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    const reply = await response.json();
    assert.ok(response.ok, JSON.stringify(reply));
    return reply;
  }

  /** Gives the run once it has ended or waits for approval. */
  submit(capability, objective, more = {}) {
    return this.call("runs?wait=120", { capability, objective, ...more }, "client");
  }

  /** Has agent.mjs play these steps. */
  play(objective, steps) {
    writeFileSync(join(this.dir, "steps.json"), JSON.stringify(steps));
    return this.submit("agent.code", objective);
  }
}

let browser;
before(async () => {
  assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "start these tests with tests/console/run");
  browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser.close());

async function serveFromDisk(route) {
  const name = new URL(route.request().url()).pathname.replace("/console/", "").replace(/^\/$/, "index.html");
  await route.fulfill({
    response: await route.fetch(),
    body: readFileSync(new URL(`../../host/console/${name}`, import.meta.url)),
  });
}

/** A test on a page that the server's link has signed in. An uncaught error or a breach of the policy fails it. */
export function scenario(name, body) {
  test(name, async (t) => {
    const server = new Server();
    copyFileSync(new URL("agent.mjs", import.meta.url), join(server.dir, "agent.mjs"));
    server.configure(RUNTIMES);
    await server.start();
    const context = await browser.newContext({ viewport: { width: 1240, height: 820 } });
    t.after(() => context.close().finally(() => server.stop("SIGTERM")));
    context.setDefaultTimeout(60_000);
    if (CONSOLE_FROM_DISK) await context.route(({ pathname }) => /^\/$|\.(js|css|svg)$/.test(pathname), serveFromDisk);

    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
    const user = {
      open: (path) => page.goto(`${server.url}/#/${path}`),
      sees: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
      presses: (name) => page.getByRole("button", { name, exact: true }).click(),
      follows: (name) => page.getByRole("link", { name }).first().click(),
      seesTitle: (title) => page.waitForFunction((title) => document.title === title, title),
      shoots: (name) =>
        CONSOLE_SCREENSHOTS && page.screenshot({ path: join(CONSOLE_SCREENSHOTS, `${name}.png`), fullPage: true }),
    };
    try {
      await page.goto(server.link);
      await user.sees("Nothing is waiting");
      await body({ server, page, user });
    } finally {
      assert.deepEqual(faults, []);
    }
  });
}
