// A Restate service that answers at once. Usage: node restate-service.js PORT
import { serve, service } from "@restatedev/restate-sdk";

/** @type {(context: import("@restatedev/restate-sdk").Context, objective: string) => Promise<string>} */
const run = async (_context, objective) => `completed ${objective}`;

await serve({ services: [service({ name: "echo", handlers: { run } })], port: Number(process.argv[2]) });
