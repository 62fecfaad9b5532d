// `npm run cloudflare`: the Worker under workerd, on loopback.
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { bundle } from "./bundle.js";
import { startWorkerd } from "./workerd.js";

const { values } = parseArgs({
  options: { port: { type: "string", default: "8787" }, data: { type: "string" } },
});
const variables = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => /^(?:GRAMMAR_\w+|TERMINAL_KEY)$/.test(name)),
);
const server = await startWorkerd({
  bundle: await bundle(),
  data: resolve(values.data),
  port: Number(values.port),
  variables,
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, server.close);
console.log(`Serving under workerd at ${server.url}`);
