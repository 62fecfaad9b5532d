import type { Sandbox } from "../../executor/sandbox/sandbox.js";
import { createSandbox } from "../../hosts/node/sandbox.js";
import type { Settings } from "../../hosts/node/settings.js";
import type { ServerLink } from "./server-link.js";

/** A run's sandbox. It is refused here, before any task is leased, if none can start. */
export async function openSandbox(settings: Settings, server: ServerLink): Promise<Sandbox> {
  const { hidden } = await server.call("WORK_SANDBOX");
  const sandbox = createSandbox(settings, hidden);
  await sandbox.isOn();
  return sandbox;
}
