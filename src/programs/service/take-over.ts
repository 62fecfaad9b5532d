import { resolveSettings, type Settings } from "../../hosts/node/settings.js";
import { findServer } from "../server/background/find.js";
import { startAnyway } from "../server/background/start.js";
import { Service } from "./service.js";
import { isKey, pick } from "./settings.js";

/**
 * Gives the function that starts the data folder's server again as it runs now, for work that stops it and then fails.
 * Call that within `startingAlone`.
 */
export async function noteServer(given: Settings, env: NodeJS.ProcessEnv): Promise<() => Promise<unknown>> {
  const { data, databaseUrl, queryDatabaseUrl } = given;
  const running = await findServer({ data });
  if (!running && !new Service("server", data).pid()) return async () => {};
  const database = running?.database ? { databaseUrl, queryDatabaseUrl } : {};
  const settings = { ...resolveSettings({ data }, running?.variables ?? {}), ...database };
  const withoutSettings = pick(env, (name) => isKey(name) || !name.startsWith("GRAMMAR_"));
  // The first failure is the one to report.
  return () => startAnyway(settings, withoutSettings).catch(() => {});
}
