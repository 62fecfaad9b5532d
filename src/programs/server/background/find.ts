import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { sendOverHttp } from "../../../client/transport.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { isProcessRunning } from "../../../hosts/node/this-node.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";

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

const HEALTH_WAIT_MS = 20_000;

/** The data folder's server, if it answers. After a reboot, other programs may have its process id and its port. */
export async function findServer({ data, databaseUrl }: Settings): Promise<AnnouncedServer | undefined> {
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
