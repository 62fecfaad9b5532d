import type { Sandbox } from "../../executor/sandbox/sandbox.js";
import { createSandbox } from "../../hosts/node/sandbox.js";
import type { Settings } from "../../hosts/node/settings.js";
import type { ServerLink } from "./server-link.js";

/** A run's sandbox. It is refused here, before any task is leased, if none can start. */
export async function openSandbox(settings: Settings, _server: ServerLink): Promise<Sandbox> {
  const sandbox = createSandbox(settings);
  await sandbox.isOn();
  return sandbox;
}
