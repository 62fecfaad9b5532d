import { join } from "node:path";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { defaultDataFolder } from "../../hosts/node/settings.js";
import type { Failure } from "../../kernel/answer.js";
import { sha256 } from "../../kernel/hash.js";
import { SCRIPT } from "../launch.js";
import { endCommand, isRunningCommand } from "./processes.js";

export const ROLES = ["server", "machine"] as const;
export type Role = (typeof ROLES)[number];
export type Variables = Record<string, string>;

/** What was installed. It may hold secrets, so it stays in the data folder, and the unit only leads to it. */
export interface Definition {
  /** Its settings. A machine's have its server in GRAMMAR_URL. */
  variables: Variables;
  /** Node, and what must be in the environment before Node starts. */
  launch: { node: string; env: Variables };
  /** The unit or property list. Without one it runs in the background, and clients start it. */
  file?: string;
  /** Where the user's systemd listens. Clients do not pass that on to the commands that they start. */
  runtimeFolder?: string;
}

/** What its process last said of itself. `url` is there once it serves or has joined. */
export type State = { pid: number; url?: string; failure?: Failure };

/** The server or the machine of one data folder. */
export class Service {
  readonly name: string;
  readonly log: string;
  private readonly folder: DataFolder;

  constructor(
    readonly role: Role,
    readonly data: string,
  ) {
    this.name = `grammar-${role}${data === defaultDataFolder() ? "" : `-${sha256(data).slice(0, 8)}`}`;
    this.folder = new DataFolder(data);
    this.log = join(data, `${role}.log`);
  }

  /** What Node is given to run it. */
  get args(): string[] {
    return [SCRIPT, "service", "run", this.role, "--data", this.data];
  }

  definition(): Definition | undefined {
    return this.folder.record(`${this.role}.service`);
  }

  define(definition: Definition | undefined): void {
    this.folder.keepRecord(`${this.role}.service`, definition);
  }

  state(): State | undefined {
    return this.folder.record(`${this.role}.state`);
  }

  setState(state: State | undefined): void {
    this.folder.keepRecord(`${this.role}.state`, state);
  }

  /** The id of its process, while there is one. */
  pid(): number | undefined {
    const pid = this.state()?.pid;
    return pid && pid !== process.pid && isRunningCommand(pid, `service run ${this.role}`) ? pid : undefined;
  }

  async stop(): Promise<void> {
    const pid = this.pid();
    if (pid) await endCommand(pid, `service run ${this.role}`);
  }
}
