import { text } from "node:stream/consumers";
import { sendOverHttp } from "../../../client/transport.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";
import { type AnnouncedServer, announcedServer } from "./announced.js";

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
