import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { stringifyJson } from "../dist/kernel/json.js";

export const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
export const OWNER_KEY = "a-key-for-the-benchmark";

export const machine = () => `${cpus().length} × ${cpus()[0].model}, Node ${process.version}`;

export const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

/** Starts a Node program that prints `{"url": …}` once it listens. */
export async function startProgram(args, env = {}) {
  const child = spawn(process.execPath, args, {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const { value } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  const { url } = JSON.parse(value ?? "{}");
  if (!url) throw new Error(`The server did not start: ${value}`);
  const stop = async () => {
    child.kill();
    await exited;
  };
  return { url, pid: child.pid, stop };
}

/** `grammar serve` with its default durability, in a new data folder. `BENCH_DATABASE_URL` selects PostgreSQL. */
export async function startGrammar(moreEnv = {}) {
  const data = mkdtempSync(join(tmpdir(), "grammar-bench-"));
  const env = {
    TERMINAL_KEY: OWNER_KEY,
    GRAMMAR_VAULT_KEY: OWNER_KEY,
    GRAMMAR_DATA: data,
    GRAMMAR_DATABASE_URL: process.env.BENCH_DATABASE_URL ?? "",
  };
  const server = await startProgram([CLI, "serve", "--json", "--port", "0"], { ...env, ...moreEnv });
  const stop = async () => {
    await server.stop();
    rmSync(data, { recursive: true, force: true });
  };
  return { ...server, halt: server.stop, data, env: { ...env, GRAMMAR_URL: server.url }, stop };
}

/** Calls a row as the owner, and gives its result. */
export async function asOwner({ url }, key, args) {
  const headers = { "x-terminal-key": OWNER_KEY };
  const answer = await (
    await fetch(`${url}/api/dispatch`, { method: "POST", headers, body: stringifyJson({ key, args }) })
  ).json();
  if (!answer.ok) throw new Error(`${key}: ${answer.message}`);
  return answer.result;
}

export async function expectReceipts(server, actor, calls) {
  const { total } = await asOwner(server, "RECEIPT_LIST", { actor, state: "ok", limit: 1 });
  if (total !== calls) throw new Error(`${calls} calls left ${total} receipts.`);
  console.log(`Each call left one receipt: ${total} in all.`);
}
