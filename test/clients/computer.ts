import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { tryParseJson } from "../../src/kernel/json.js";
import { CLI, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { commitFiles, writeFiles } from "../support/night.js";
import { temporaryFolder } from "../support/storage.js";
import { CLIENTS } from "./clients.js";
import { startModel } from "./scripted-model.js";

function requireOffline(client) {
  const isInstalled = existsSync(`${process.env.GRAMMAR_CLIENTS}/node_modules/.bin/${client}`);
  if (!isInstalled || Object.keys(networkInterfaces()).join() !== "lo")
    throw new Error("Real clients run only offline, from their own install. Use `npm run test:clients`.");
}

/** A user's computer: a fresh home in which one real client talks to a scripted model, and a git project in it. */
export async function computerWith(client) {
  requireOffline(client);
  const model = await startModel(onTestFinished);
  onTestFinished(() => expect(model.faults).toEqual([]));
  const home = temporaryFolder();
  const project = join(home, "project");
  const data = join(home, "data");
  mkdirSync(data);
  writeFiles(home, CLIENTS[client].files(model.url));
  const git = commitFiles(project, { "README.md": "A project.\n" });
  const env = { PATH: process.env.PATH, HOME: home, GRAMMAR_DATA: data, ...CLIENTS[client].env(model.url) };

  /** Runs a program in the project, to its end. `json` is its standard output parsed, if that is JSON. */
  async function run([program, ...args], { input = "", cwd = project, env: more = {} } = {}) {
    const child = spawn(program, args, { cwd, env: { ...env, PWD: cwd, ...more } });
    onTestFinished(() => child.kill());
    child.stdin.on("error", () => {}).end(input);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    return { code, stdout, stderr, json: tryParseJson(stdout) };
  }

  return {
    model,
    home,
    project,
    data,
    git,
    env,
    run,
    grammar: (args, options = {}) => run([process.execPath, CLI, ...args], options),
    /** Has the client answer one prompt while the model plays these steps. Adds what each call gave the model. */
    async ask(steps, options = {}) {
      model.play(steps);
      return { ...(await run(CLIENTS[client].ask("Do the steps."), options)), results: model.results() };
    },
    /** Starts the user's server, and gives a client of it that has the owner's key. */
    async serve(flags = [], more = {}) {
      const { url, ownerKey } = await spawnServer(flags, { storage: { data }, env: { HOME: home, ...more } });
      return { ...clientOf(url, { "x-terminal-key": ownerKey }), url, ownerKey };
    },
  };
}
