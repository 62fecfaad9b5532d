import { homedir, userInfo } from "node:os";
import { resolve } from "node:path";
import { launchd } from "./launchd.js";
import type { Definition, Service } from "./service.js";
import { systemd } from "./systemd.js";

export type Managed = Definition & { file: string };

/** The program that starts a user's services at login. */
export interface Manager {
  name: string;
  /** The code with which a service ends when starting it again would not help. */
  givingUpCode: number;
  /** Why it cannot be used, if it cannot. */
  problem(): Promise<string | undefined>;
  fileOf(service: Service): string;
  textOf(service: Service, definition: Definition): string;
  enable(service: Service, definition: Managed): Promise<unknown>;
  start(service: Service, definition: Managed): Promise<unknown>;
  disable(service: Service, definition: Managed): Promise<unknown>;
  /** The command that shows the service's log. */
  logCommand(service: Service): string[];
  /** What the user should know about when services run. */
  notes(): Promise<string[]>;
}

export const manager: Manager = process.platform === "darwin" ? launchd : systemd;

export async function managerProblem(): Promise<string | undefined> {
  if (!["linux", "darwin"].includes(process.platform)) return "this system has neither systemd nor launchd";
  if (resolve(homedir()) !== accountsHome()) return "HOME is not this account's home folder";
  return manager.problem();
}

/** A container may run as an id that no account has. */
function accountsHome(): string | undefined {
  try {
    return resolve(userInfo().homedir);
  } catch {
    return undefined;
  }
}
