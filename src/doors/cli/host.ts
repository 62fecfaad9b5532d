import type { Readable, Writable } from "node:stream";
import type { Connection } from "../../client/transport.js";
import type { SendRequest } from "../../kernel/host/host.js";
import type { Markdown } from "../../kernel/host/markdown.js";
import type { LimitName, Limits } from "../../kernel/limits.js";

export type InputStream = Readable & { isTTY?: boolean };
export type OutputStream = Writable & { isTTY?: boolean; columns?: number };

/** What a command would otherwise take from `process`. */
export interface Terminal {
  env: NodeJS.ProcessEnv;
  /** The folder against which relative paths are resolved. */
  cwd: string;
  stdin: InputStream;
  stdout: OutputStream;
  stderr: OutputStream;
}

/** The settings that any command may read. `cli/host.ts` adds the host's own, for the programs. */
export interface Settings {
  limits: Limits;
  ownerKey?: string;
}

/** What the entry point gives a command. Each method loads its code on first use. */
export interface CommandHost {
  settings: Settings;
  /** Reaches a running server, or else opens one in this process. */
  connect(): Promise<Connection>;
  connectToRunning(): Promise<Connection | undefined>;
  /** The data folder's owner key, which is made on first use. */
  localOwnerKey(): Promise<string>;
  createMarkdown(): Promise<{ markdown: Markdown; close(): Promise<unknown> }>;
  createSendRequest(options: {
    maxBytes: number;
    limit: LimitName;
    allowPrivate: boolean;
  }): Promise<{ send: SendRequest; close(): Promise<void> }>;
}

/** Makes the host of one command from the setting flags on its line. */
export type CreateHost = (
  flags: Record<string, string | boolean | undefined>,
  terminal: Terminal,
) => CommandHost;
