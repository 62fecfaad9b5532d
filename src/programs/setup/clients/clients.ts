import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { GrammarError, quoted } from "../../../kernel/errors.js";

export const CLIENT_NAMES = [
  "claude-code",
  "claude-desktop",
  "cursor",
  "vscode",
  "codex",
  "gemini",
  "opencode",
] as const;
export type ClientName = (typeof CLIENT_NAMES)[number];

/** The keys that lead from the top of a file to a table of servers. */
export type Place = string[];

export interface ConfigFile {
  client: ClientName;
  path: string;
  /** A project's file is often committed. */
  level: "user" | "project";
  /** Where a new entry goes in this file. */
  place: Place;
}

export interface Computer {
  env: NodeJS.ProcessEnv;
  platform: NodeJS.Platform;
  home: string;
  /** Where desktop programs keep their settings. */
  appData: string;
}

type Location = [path: string, place?: Place];

interface McpClient {
  title: string;
  /** In both lists, a new entry goes in the first file. */
  userFiles(computer: Computer): Location[];
  projectFiles: Location[];
}

export const OPENCODE_FILES = ["opencode.json", "opencode.jsonc"];

/** It is under `.config` on every system. */
export const opencodeFolder = ({ env, home }: Computer): string =>
  join(env.XDG_CONFIG_HOME || join(home, ".config"), "opencode");

/**
 * @reference format Client files
 * | Client | The user's file | A project's file |
 * |---|---|---|
 * | `claude-code` | `.claude.json` in `$CLAUDE_CONFIG_DIR` or `~` | `.mcp.json` |
 * | `claude-desktop` | `APPS/Claude/claude_desktop_config.json` | |
 * | `cursor` | `~/.cursor/mcp.json` | `.cursor/mcp.json` |
 * | `vscode` | `APPS/Code/User/mcp.json`. Also read: `settings.json`, Insiders' files, and `mcp-config.json` in `$COPILOT_HOME` or `~/.copilot` | `.vscode/mcp.json`. Also read: `settings.json` |
 * | `codex` | `config.toml` in `$CODEX_HOME` or `~/.codex` | `.codex/config.toml` |
 * | `gemini` | `.gemini/settings.json` in `$GEMINI_CLI_HOME` or `~` | `.gemini/settings.json` |
 * | `opencode` | `opencode/opencode.json` or `.jsonc`, in `$XDG_CONFIG_HOME` or `~/.config`. Also read: `config.json` | `opencode.json` or `.jsonc`, also in `.opencode` |
 *
 * `APPS` is `$XDG_CONFIG_HOME` or `~/.config` on Linux, `~/Library/Application Support` on macOS, and `%APPDATA%` on
 * Windows.
 *
 * An edit keeps comments, layout, encoding, mode and symbolic links. `connect` keeps the original as
 * `FILE.grammar-backup`. Backups and new files have mode 0600. A file is left alone if it is broken, read-only, over
 * 128 MB or changed meanwhile.
 */
export const CLIENTS: Record<ClientName, McpClient> = {
  "claude-code": {
    title: "Claude Code",
    userFiles: ({ env, home }) => [[join(env.CLAUDE_CONFIG_DIR || home, ".claude.json")]],
    projectFiles: [[".mcp.json"]],
  },
  "claude-desktop": {
    title: "Claude Desktop",
    userFiles: ({ appData }) => [[join(appData, "Claude", "claude_desktop_config.json")]],
    projectFiles: [],
  },
  cursor: {
    title: "Cursor",
    userFiles: ({ home }) => [[join(home, ".cursor", "mcp.json")]],
    projectFiles: [[".cursor/mcp.json"]],
  },
  vscode: {
    title: "VS Code",
    userFiles: ({ env, home, appData }) => [
      ...["Code", "Code - Insiders"].flatMap((edition): Location[] => [
        [join(appData, edition, "User", "mcp.json"), ["servers"]],
        [join(appData, edition, "User", "settings.json"), ["mcp", "servers"]],
      ]),
      [join(env.COPILOT_HOME || join(home, ".copilot"), "mcp-config.json")],
    ],
    projectFiles: [
      [".vscode/mcp.json", ["servers"]],
      [".vscode/settings.json", ["mcp", "servers"]],
    ],
  },
  codex: {
    title: "Codex",
    userFiles: ({ env, home }) => [
      [join(env.CODEX_HOME || join(home, ".codex"), "config.toml"), ["mcp_servers"]],
    ],
    projectFiles: [[".codex/config.toml", ["mcp_servers"]]],
  },
  gemini: {
    title: "Gemini CLI",
    userFiles: ({ env, home }) => [[join(env.GEMINI_CLI_HOME || home, ".gemini", "settings.json")]],
    projectFiles: [[".gemini/settings.json"]],
  },
  opencode: {
    title: "opencode",
    userFiles: (computer) =>
      [...OPENCODE_FILES, "config.json"].map((name) => [join(opencodeFolder(computer), name), ["mcp"]]),
    projectFiles: [".", ".opencode"].flatMap((folder) =>
      OPENCODE_FILES.map((name): Location => [join(folder, name), ["mcp"]]),
    ),
  },
};

/** Takes a client's name or its title, in any letter case. */
export function clientNamed(text: string): ClientName {
  const letters = (words: string): string => words.toLowerCase().replace(/[^a-z]/g, "");
  const found = CLIENT_NAMES.find((name) => [name, CLIENTS[name].title].map(letters).includes(letters(text)));
  if (found) return found;
  throw new GrammarError(
    "bad_request",
    `${quoted(text)} is not a client that grammar knows.`,
    `Name one of ${CLIENT_NAMES.join(", ")}.`,
  );
}

/** Every file that the client reads servers from, whether or not it exists. The user's come first. */
export function configFilesOf(
  client: ClientName,
  env: NodeJS.ProcessEnv,
  cwd: string,
  platform = process.platform,
): ConfigFile[] {
  const { userFiles, projectFiles } = CLIENTS[client];
  const at =
    (level: ConfigFile["level"]) =>
    ([path, place = ["mcpServers"]]: Location): ConfigFile => ({
      client,
      path: resolve(cwd, path),
      level,
      place,
    });
  return [...userFiles(computerOf(env, platform)).map(at("user")), ...projectFiles.map(at("project"))];
}

/** The user's and the current project's files that exist, each once. */
export function findConfigs(env: NodeJS.ProcessEnv, cwd: string): ConfigFile[] {
  const seen = new Set<string>();
  return CLIENT_NAMES.flatMap((client) => configFilesOf(client, env, cwd)).filter(({ path }) => {
    const identity = identityOf(path);
    return identity !== undefined && !seen.has(identity) && seen.add(identity);
  });
}

/** One file can have two paths: through a link, or because the current folder is the home folder. */
function identityOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
  } catch {
    return undefined;
  }
}

export function computerOf(env: NodeJS.ProcessEnv, platform = process.platform): Computer {
  const home = (platform === "win32" ? env.USERPROFILE : env.HOME) || homedir();
  const computer = { env, platform, home };
  if (platform === "win32") return { ...computer, appData: env.APPDATA || join(home, "AppData", "Roaming") };
  if (platform === "darwin") return { ...computer, appData: join(home, "Library", "Application Support") };
  return { ...computer, appData: env.XDG_CONFIG_HOME || join(home, ".config") };
}
