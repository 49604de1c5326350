// A `jsonl` agent that plays steps.json. A step is an event to print, or a number of milliseconds to work for.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

const input = createInterface(process.stdin)[Symbol.asyncIterator]();
await input.next();
for (const step of JSON.parse(readFileSync("steps.json", "utf8"))) {
  if (typeof step === "number") await setTimeout(step);
  else console.log(JSON.stringify(step));
  if (step.type === "approval_required") await input.next();
}
