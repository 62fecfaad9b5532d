import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { sendOverHttp } from "../../../client/transport.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { isProcessRunning } from "../../../hosts/node/this-node.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";
import { variablesOf } from "../../setup/clients/launch.js";

export interface AnnouncedServer {
  url: string;
  pid: number;
  usesPostgres: boolean;
}

/** What the server that last started on the data folder wrote about itself, while its process id is in use. */
export function announcedServer(data: string): AnnouncedServer | undefined {
  let text: string;
  try {
    text = readFileSync(join(data, "server.json"), "utf8");
  } catch {
    return undefined;
  }
  const record = tryParseJson(text);
  if (!isJsonObject(record) || typeof record.url !== "string") return undefined;
  const pid = Number(record.pid);
  return pid > 0 && isProcessRunning(pid)
    ? { url: record.url, pid, usesPostgres: Boolean(record.database) }
    : undefined;
}

const SETTINGS_FILE = "server.settings";

/** So that a service which takes over from this server can keep its settings. */
export function noteSettings(settings: Settings, url: string): void {
  const { databaseUrl: _database, queryDatabaseUrl: _queries, ...plain } = settings;
  const variables = variablesOf({ ...plain, port: Number(new URL(url).port || 80) });
  new DataFolder(settings.data).keepRecord(SETTINGS_FILE, { pid: process.pid, variables });
}

export function settingsOf({ pid }: AnnouncedServer, data: string): Record<string, string> | undefined {
  const noted = new DataFolder(data).record<{ pid: number; variables: Record<string, string> }>(
    SETTINGS_FILE,
  );
  return noted?.pid === pid ? noted.variables : undefined;
}

const HEALTH_WAIT_MS = 20_000;

/** The data folder's server, if it answers. After a reboot, other programs may have its process id and its port. */
export async function findServer({
  data,
  databaseUrl,
}: Pick<Settings, "data" | "databaseUrl">): Promise<AnnouncedServer | undefined> {
  const server = announcedServer(data);
  if (!server || new DataFolder(data).runningServer(databaseUrl) !== server.url) return undefined;
  try {
    const { body } = await sendOverHttp(`${server.url}/healthz`, {
      method: "GET",
      headers: { connection: "close" },
      signal: AbortSignal.timeout(HEALTH_WAIT_MS),
    });
    const health = tryParseJson(await text(body));
    // A server whose database is down is still the one to talk to.
    return isJsonObject(health) && (health.ok === true || typeof health.fix === "string")
      ? server
      : undefined;
  } catch {
    return undefined;
  }
}
