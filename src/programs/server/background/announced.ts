import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isProcessRunning } from "../../../hosts/node/machine.js";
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
