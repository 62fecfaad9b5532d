import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { run } from "../../src/cli/program.js";
import { DataFolder } from "../../src/hosts/node/data-folder.js";
import { tryParseJson } from "../../src/kernel/json.js";
import { SANDBOX_ENV } from "./sandbox.js";
import { startServer } from "./server.js";
import { seededStorage, temporaryFolder } from "./storage.js";
import { needsNode, onWorkerd } from "./workerd/running.js";
import { startOnWorkerd, variablesOfFlags } from "./workerd/start.js";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** The variables that point the command line at a storage from `newStorage`. */
export const envOf = ({ data, databaseUrl }) => ({
  GRAMMAR_DATA: data,
  ...(databaseUrl && { GRAMMAR_DATABASE_URL: databaseUrl }),
});

/** Starts the built command with a home of its own, and none of the developer's variables but PATH. `within` is a command that runs it. */
export function spawnCli(args, { env = {}, cwd, within = [], cleanUp = onTestFinished } = {}) {
  const home = temporaryFolder(cleanUp);
  const [program, ...words] = [...within, process.execPath, CLI, ...args];
  const child = spawn(program, words, {
    cwd: cwd ?? home,
    env: { PATH: process.env.PATH, HOME: home, ...SANDBOX_ENV, ...env },
  });
  const exited = once(child, "exit");
  cleanUp(async () => {
    child.kill();
    await exited;
  });
  return child;
}

/** These commands start programs, take signals, or read the process's own home and streams. */
const NEEDS_PROCESS =
  /^(?:serve|stop|connect|setup|mcp|backup|restore|edit|login|work run|import (?:mcp|curl))\b/;

/**
 * Runs one command to its end. `json` is its standard output parsed, if that is JSON.
 * A new process costs far more than most commands, so one that needs only its GRAMMAR_ variables runs in this one.
 */
export async function runCli(args, options = {}) {
  const { input = "", env = {}, cwd, cleanUp = onTestFinished } = options;
  const isSelfContained =
    !cwd && env.GRAMMAR_DATA && Object.keys(env).every((name) => /^(?:GRAMMAR_|TERMINAL_KEY$)/.test(name));
  if (!isSelfContained || NEEDS_PROCESS.test(args.filter((word) => word !== "--json").join(" ")))
    return runCliProcess(args, options);

  const home = temporaryFolder(cleanUp);
  const [out, err] = [new PassThrough(), new PassThrough()];
  const written = Promise.all([text(out), text(err)]);
  const code = await run(args, {
    env: { PATH: process.env.PATH, HOME: home, ...SANDBOX_ENV, ...env },
    cwd: home,
    stdin: Readable.from([Buffer.from(input)], { objectMode: false }),
    stdout: out,
    stderr: err,
  });
  out.end();
  err.end();
  const [stdout, stderr] = await written;
  return { code, stdout, stderr, json: tryParseJson(stdout) };
}

/** The same, always in a process of its own. */
export async function runCliProcess(args, { input = "", ...options } = {}) {
  const child = spawnCli(args, options);
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  return { code, stdout, stderr, json: tryParseJson(stdout) };
}

/** `grammar serve`, or workerd, in its own process. Its `env` leads other commands to it. */
export async function spawnServer(
  flags = [],
  { env: moreEnv, storage: given, within, cleanUp = onTestFinished } = {},
) {
  const storage = given ?? (await seededStorage(cleanUp));
  const env = { ...envOf(storage), ...moreEnv };
  if (onWorkerd) {
    if (within) throw needsNode("runs `grammar serve` within another command");
    const server = await startOnWorkerd(storage.data, { ...env, ...variablesOfFlags(flags) });
    cleanUp(server.close);
    return { ...server, storage, env };
  }
  const child = spawnCli(["serve", "--json", "--port", "0", ...flags], { env, within, cleanUp });
  const stderr = text(child.stderr);
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  const { url, data } = JSON.parse(line ?? "{}");
  if (!url) throw new Error(`The server did not start: ${line ?? (await stderr)}`);
  return { url, ownerKey: env.TERMINAL_KEY ?? new DataFolder(data).key("owner"), child, storage, env };
}

/** A server in the test's own process, which starts sooner, and a `runCli` that finds it by its data folder. */
export async function serverAndCli(settings) {
  const server = await startServer(settings);
  const grammar = (args, { env, ...options } = {}) =>
    runCli(args, { ...options, env: { ...envOf(server.storage), ...env } });
  return { server, grammar };
}

/** Runs a command as if at a terminal, and types an answer to its question. `shown` is its standard error. */
export async function atTerminal(server, words, typed, env = envOf(server.storage)) {
  const [stdin, stderr] = [0, 1].map(() => Object.assign(new PassThrough(), { isTTY: true }));
  let shown = "";
  stderr.on("data", (text) => {
    shown += text;
    if (String(text).includes("[y/N]")) stdin.write(typed);
  });
  const code = await run(words, {
    env,
    cwd: server.storage.data,
    stdin,
    stdout: new PassThrough(),
    stderr,
  });
  return { code, shown };
}
