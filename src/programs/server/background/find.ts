import { text } from "node:stream/consumers";
import { sendOverHttp } from "../../../client/transport.js";
import { type AnnouncedServer, announcedServers } from "../../../hosts/node/announcements.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { type JsonObject, objectOr, tryParseJson } from "../../../kernel/json.js";

const HEALTH_WAIT_MS = 20_000;

/** The data folder's newest server that answers. After a reboot, other programs may have its process id and its port. */
export async function findServer({
  data,
  databaseUrl,
}: Pick<Settings, "data" | "databaseUrl">): Promise<AnnouncedServer | undefined> {
  for (const server of announcedServers(data, databaseUrl)) {
    const { ok, fix } = await healthOf(server.url);
    // A server whose database is down is still the one to talk to.
    if (ok === true || typeof fix === "string") return server;
  }
  return undefined;
}

/** The answer of `/healthz`, which is empty if none comes. */
export const healthOf = (url: string): Promise<JsonObject> =>
  sendOverHttp(`${url}/healthz`, {
    method: "GET",
    headers: { connection: "close" },
    signal: AbortSignal.timeout(HEALTH_WAIT_MS),
  })
    .then(async ({ body }) => objectOr(tryParseJson(await text(body))))
    .catch(() => ({}));
