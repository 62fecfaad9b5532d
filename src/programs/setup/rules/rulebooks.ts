import { existsSync } from "node:fs";
import { type ClientName, computerOf } from "../clients/clients.js";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { cursor, vscode } from "./editors.js";
import { gemini } from "./gemini.js";
import { opencode } from "./opencode.js";
import type { ClientRules, Rulebook } from "./rule.js";

/** Claude Desktop keeps no rule in a file. */
const NONE: ClientRules = {
  toolName: (server, tool) => `${server}:${tool}`,
  read: () => ({ rules: [], special: [], offIn: () => undefined }),
};

const BY_CLIENT = {
  "claude-code": claudeCode,
  "claude-desktop": NONE,
  cursor,
  vscode,
  codex,
  gemini,
  opencode,
};

export const rulesOf = (client: ClientName | undefined): ClientRules => (client ? BY_CLIENT[client] : NONE);

/** Reads each client's rules once for each project. A file that cannot be read throws, since it may forbid something. */
export class Rulebooks {
  private readonly read = new Map<string, Rulebook>();
  private readonly projects = new Map<ClientName | undefined, string[]>();

  /** The current folder, and those that the client remembers and that still exist. */
  projectsOf(client: ClientName | undefined): string[] {
    const known =
      this.projects.get(client) ??
      [...new Set([...(rulesOf(client).projects?.(computerOf(process.env)) ?? []), process.cwd()])].filter(
        (folder) => existsSync(folder),
      );
    this.projects.set(client, known);
    return known;
  }

  of(client: ClientName | undefined, project: string | undefined): Rulebook {
    const key = JSON.stringify([client, project]);
    const book = this.read.get(key) ?? rulesOf(client).read(computerOf(process.env), project);
    this.read.set(key, book);
    return book;
  }
}
