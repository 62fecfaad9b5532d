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

/**
 * @reference format Client rules
 * | If a client | Then after `grammar setup` |
 * |---|---|
 * | Denies a tool | The token has `except:row:KEY`. Under a wildcard or a list of enabled tools it names its rows, so it does not reach tools that are added later |
 * | Asks about a tool | The call waits for your approval |
 * | Runs a tool without asking | It allows the search tools and `DISPATCH_ALLOWED`, which runs only such rows. If it allowed every tool, it allows the whole entry |
 * | Has no rule | It asks as it did. If it already allows `DISPATCH` or `SCRIPT_RUN`, the call waits for your approval |
 * | Has other rules in one project | Claude Code gets a private entry for that project. In other clients the server stays |
 * | Has a hook, a rule about arguments or for one agent, mode or profile, or a rule that would block the new entry | The server stays |
 *
 * If you later allow `DISPATCH` or `SCRIPT_RUN` in a client, you allow every row of its token.
 *
 * Rules are read once, for the current folder and the projects that the client remembers, so a later rule under an old
 * tool name has no effect. Setup cannot see command-line flags, plugins, policies in a registry or device profile, or
 * switches in the windows of Claude Desktop, Cursor and VS Code. Put those in the token with `grammar token edit`.
 *
 * The data folder holds the owner key, so `setup` and `connect --write` (without `--file`) tell the client not to read
 * it. Except in Codex, that rule only matches paths, and an agent with a shell can get round it.
 *
 * | Client | Rules are read from | The data folder is denied in |
 * |---|---|---|
 * | Claude Code | Settings at every level, `.claude.json`, `managed-mcp.json`, agents, commands and skills | `permissions.deny` |
 * | Codex | Every `config.toml`, profiles, `requirements.toml`, `hooks.json` | Your permission profiles, if any |
 * | Gemini CLI | Settings, policies, `mcp-server-enablement.json`, agents | `policies/grammar-data.toml` |
 * | opencode | `permission`, `tools`, agents | `permission.external_directory`, which fails in a project that contains the folder |
 * | Cursor | `cli-config.json`, `cli.json`, `permissions.json`, `hooks.json`, `mcp-disabled.json`. A server that these allow stays | `cli-config.json`, if you have one |
 * | VS Code | `settings.json`, agents, prompts | |
 */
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
