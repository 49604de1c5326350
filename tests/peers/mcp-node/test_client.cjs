// Drives a TypeScript SDK. Usage: node test_client.cjs (1|2) ENTRY_JSON CONFIG_FILE NEXT_CONFIG_FILE
const assert = require("node:assert/strict");
const fs = require("node:fs");

const [major, entryJson, config, nextConfig] = process.argv.slice(2);
const entry = JSON.parse(entryJson);
const { Client, StreamableHTTPClientTransport, StdioClientTransport } = Object.assign(
  {},
  ...(major === "1"
    ? ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js"]
    : ["client", "client/stdio"]
  ).map((name) => require(`@modelcontextprotocol/${name}`)),
);

async function until(look) {
  while (!(await look())) await new Promise((resolve) => setTimeout(resolve, 100));
}

async function main() {
  let announced = [];
  const onChanged = (_, tools) => (announced = tools ?? []);
  const client = new Client(
    { name: "test", version: "1" },
    { listChanged: { tools: { onChanged } }, versionNegotiation: { mode: { pin: "2026-07-28" } } },
  );
  await client.connect(
    entry.url
      ? new StreamableHTTPClientTransport(new URL(entry.url), { requestInit: { headers: entry.headers } })
      : new StdioClientTransport(entry),
  );
  const call = (name, inputs, options) =>
    client.callTool({ name, arguments: inputs }, ...(major === "1" ? [undefined, options] : [options]));
  await until(async () => (await client.listTools()).tools.some((tool) => tool.name === "agent_slow"));

  const lines = [];
  const result = await call("agent_look", { objective: "hello" }, { onprogress: (step) => lines.push(step.message) });
  assert.equal(result.content[0].text, "looked");
  assert.ok(lines.includes("Reading a.txt"), lines.join());

  const abort = new AbortController();
  let runId;
  const onprogress = (step) => {
    runId ??= step.message.split(" ")[1];
    abort.abort();
  };
  await assert.rejects(call("agent_slow", { objective: "hello" }, { onprogress, signal: abort.signal }));
  assert.equal((await call("hostler_get_run", { runId })).structuredContent.status, "cancelled");

  fs.renameSync(nextConfig, config);
  await until(() => announced.some((tool) => tool.name === "agent_new"));
  await client.close();
}

main();
