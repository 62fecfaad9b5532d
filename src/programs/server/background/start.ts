import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type AnnouncedServer, announcedServers } from "../../../hosts/node/announcements.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { isProcessRunning } from "../../../hosts/node/process-ids.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";
import { lastingPath, SCRIPT, variablesOf } from "../../launch.js";
import { startService } from "../../service/control.js";
import { waitFor } from "../../service/processes.js";
import { Service } from "../../service/service.js";
import { START_WAIT_MS, startDetached, startingAlone, trimLog } from "./detached.js";
import { findServer } from "./find.js";

const ABANDONED_WAIT_MS = 20_000;
const PORT_REFUSED = /^Port \d+ .* in use|^The server cannot listen/;

const logOf = ({ data }: Settings): string => join(data, "server.log");
const startingFileOf = ({ data }: Settings): string => join(data, "start.pid");

/** The data folder's server. If none is running, its service is started, or else one that outlives this process. */
export async function ensureServer(settings: Settings, env: NodeJS.ProcessEnv): Promise<AnnouncedServer> {
  return (await findServer(settings)) ?? startingAlone(settings.data, () => startAnyway(settings, env));
}

/** Call it within `startingAlone`. */
export async function startAnyway(settings: Settings, env: NodeJS.ProcessEnv): Promise<AnnouncedServer> {
  new DataFolder(settings.data).refuseIfMoved();
  const service = new Service("server", settings.data);
  if (service.definition()) await startService(service);
  try {
    await waitForAbandonedStart(settings);
    return (await findServer(settings)) ?? (await startServer(settings, env));
  } catch (error) {
    if (!(error instanceof GrammarError && PORT_REFUSED.test(error.message))) throw error;
    // Commands find the server by its data folder, so any port will do.
    return (await findServer(settings)) ?? (await startServer({ ...settings, port: 0 }, env));
  } finally {
    rmSync(startingFileOf(settings), { force: true });
  }
}

/** A client that gave up may have left a server on its way up. */
async function waitForAbandonedStart(settings: Settings): Promise<void> {
  const begun = statSync(startingFileOf(settings), { throwIfNoEntry: false })?.mtimeMs;
  if (begun === undefined) return;
  const pid = Number(readFileSync(startingFileOf(settings), "utf8"));
  const isSettled = (): boolean => !isProcessRunning(pid) || announcedBy(pid, settings) !== undefined;
  await waitFor(isSettled, ABANDONED_WAIT_MS - Math.abs(Date.now() - begun));
}

const announcedBy = (pid: number | undefined, { data }: Settings): AnnouncedServer | undefined =>
  announcedServers(data).find((server) => server.pid === pid);

async function startServer(settings: Settings, env: NodeJS.ProcessEnv): Promise<AnnouncedServer> {
  const { GRAMMAR_TOKEN: _token, GRAMMAR_URL: _url, ...inherited } = env;
  const logged = trimLog(logOf(settings));
  const child = startDetached(
    [process.execPath, SCRIPT, "serve", "--json"],
    { ...inherited, ...variablesOf(settings), PATH: lastingPath(env) },
    logOf(settings),
  );
  writeFileSync(startingFileOf(settings), String(child.pid));
  let hasEnded = false;
  for (const event of ["exit", "error"]) child.once(event, () => (hasEnded = true));
  const server = await waitFor(() => {
    if (hasEnded) throw failureInLog(settings, logged);
    return announcedBy(child.pid, settings);
  }, START_WAIT_MS);
  if (server) return server;
  child.kill();
  throw notStarted(settings, "did not start in time");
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
