import {
  closeSync,
  fstatSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { start } from "../../../executor/start.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { isProcessRunning } from "../../../hosts/node/this-node.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";
import { lastingPath, SCRIPT, variablesOf } from "../../setup/clients/launch.js";
import { type AnnouncedServer, announcedServer, findServer } from "./find.js";

const START_WAIT_MS = 120_000;
const ABANDONED_WAIT_MS = 20_000;
const POLL_MS = 40;
const MAX_LOG_BYTES = 5 * 2 ** 20;
const PORT_REFUSED = /^Port \d+ .* in use|^The server cannot listen/;

const logOf = ({ data }: Settings): string => join(data, "server.log");
const startingFileOf = ({ data }: Settings): string => join(data, "start.pid");

/** The data folder's server. If none is running, one is started that outlives this process. */
export async function ensureServer(settings: Settings, env: NodeJS.ProcessEnv): Promise<AnnouncedServer> {
  const running = await findServer(settings);
  if (running) return running;
  new DataFolder(settings.data).prepare();
  const release = await lockStart(settings);
  try {
    await waitForAbandonedStart(settings);
    return (await findServer(settings)) ?? (await startServer(settings, env));
  } catch (error) {
    if (!(error instanceof GrammarError && PORT_REFUSED.test(error.message))) throw error;
    // Commands find the server by its data folder, so any port will do.
    return (await findServer(settings)) ?? (await startServer({ ...settings, port: 0 }, env));
  } finally {
    rmSync(startingFileOf(settings), { force: true });
    release();
  }
}

/** Lets one client at a time start the server. SQLite's lock is used because it is released when its holder is killed. */
async function lockStart(settings: Settings): Promise<() => void> {
  const { SqliteConnection, sqliteCode } = await import("../../../hosts/node/sqlite/connection.js");
  const lock = new SqliteConnection(join(settings.data, "start.lock"), { timeout: 0 });
  for (
    const deadline = performance.now() + START_WAIT_MS;
    performance.now() < deadline;
    await sleep(POLL_MS)
  ) {
    try {
      lock.exec("begin immediate");
      return () => lock.close();
    } catch (error) {
      if (sqliteCode(error) !== "SQLITE_BUSY") throw error;
    }
  }
  lock.close();
  throw notStarted(settings, "did not start in time");
}

/** A client that gave up may have left a server on its way up. */
async function waitForAbandonedStart(settings: Settings): Promise<void> {
  const begun = statSync(startingFileOf(settings), { throwIfNoEntry: false })?.mtimeMs;
  if (begun === undefined) return;
  const pid = Number(readFileSync(startingFileOf(settings), "utf8"));
  const isStarting = (): boolean => isProcessRunning(pid) && announcedServer(settings.data)?.pid !== pid;
  while (Math.abs(Date.now() - begun) < ABANDONED_WAIT_MS && isStarting()) await sleep(POLL_MS);
}

async function startServer(settings: Settings, env: NodeJS.ProcessEnv): Promise<AnnouncedServer> {
  const { GRAMMAR_TOKEN: _token, GRAMMAR_URL: _url, ...inherited } = env;
  const log = openLog(logOf(settings));
  const logged = fstatSync(log).size;
  const child = start({
    command: { argv: [process.execPath, SCRIPT, "serve", "--json"] },
    cwd: settings.data,
    env: { ...inherited, ...variablesOf(settings), PATH: lastingPath(env) },
    stdio: ["ignore", log, log],
    detached: true,
  });
  closeSync(log);
  child.unref();
  writeFileSync(startingFileOf(settings), String(child.pid));
  let hasEnded = false;
  for (const event of ["exit", "error"]) child.once(event, () => (hasEnded = true));
  for (
    const deadline = performance.now() + START_WAIT_MS;
    performance.now() < deadline;
    await sleep(POLL_MS)
  ) {
    if (hasEnded) throw failureInLog(settings, logged);
    const server = announcedServer(settings.data);
    if (server && server.pid === child.pid) return server;
  }
  child.kill();
  throw notStarted(settings, "did not start in time");
}

function openLog(file: string): number {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) renameSync(file, `${file}.old`);
  return openSync(file, "a", 0o600);
}

function failureInLog(settings: Settings, from: number): GrammarError {
  const lines = readFileSync(logOf(settings)).toString("utf8", from).split("\n");
  const failure = lines
    .map((line) => tryParseJson(line))
    .find((line) => isJsonObject(line) && line.ok === false);
  return failure ? errorOf(failure as Failure) : notStarted(settings, "ended as it started");
}

const notStarted = (settings: Settings, what: string): GrammarError =>
  new GrammarError(
    "unavailable",
    `The server ${what}.`,
    `Read ${logOf(settings)}, or run \`grammar serve\` to see why.`,
  );
