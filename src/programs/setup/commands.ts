import type { Command } from "commander";
import { action, type Context, examples, repeated } from "../../doors/cli/command.js";
import { addSettings, SHARED_SETTINGS } from "../settings.js";
import { CLIENT_NAMES } from "./clients/clients.js";
import type { ConnectOptions } from "./connect.js";
import type { ImportMcpOptions } from "./import.js";
import type { SetupOptions } from "./plan.js";

const APPROVE_HELP = "hold these calls for your approval: write, destructive or scope terms";

/**
 * @reference command setup
 * Setup imports as [`import mcp`](#import-mcp) does, carries over each [client's rules](formats.md#client-rules), and
 * writes the entry that [`connect`](#connect) writes. With no terminal and no `--yes`, it only shows the plan. A server
 * stays in its client if it is switched off there, or if the client's `grammar` entry belongs to another server or has
 * a token whose limits a new one would lose. A project's entry also reaches the user's servers, since it hides the
 * user's entry. An existing `grammar` entry keeps its reach. If it needs a new token, the old one's waiting calls are
 * denied.
 *
 * With `GRAMMAR_URL` and `TERMINAL_KEY` set, it moves in to a remote server. Secrets go to that server's vault, and
 * the owner key is written nowhere. Servers that are programs go on running on this computer, which joins as a
 * [machine](#machine-join) without `--allow-exec`: as a service under systemd or launchd, or else in the background. A
 * server at a loopback address stays in its client, as does one that starts a container while the machine has a
 * sandbox. Undo a local setup first. `sudo grammar setup` does the same for a server that has a user of its own.
 *
 * `--undo` takes back every setup so far, even one that was killed half way. An entry whose name has been used again
 * returns as `NAME-before-setup`. What was imported before setup stays, as does a vault value that was set again or
 * that another upstream uses, and a machine that has other work. If a file cannot be restored, nothing is removed from
 * the server until it can be. Rules that a later `connect` added go too. Its entry stays, and undo warns that the token
 * still works. With no setup left to undo, it removes the rules that an earlier `connect` added. The earlier files are
 * encrypted in the data folder's `setup.journal`, under `setup.key`. After a remote setup the key comes from the
 * server, so undo needs that server, or a restored backup at its address.
 */
export function addSetup(program: Command): void {
  program
    .command("setup")
    .description("move your clients' MCP servers in, and leave one entry in each client")
    .option("-y, --yes", "go ahead without asking")
    .option("--dry-run", "only show the plan")
    .option("--project", "also rewrite this folder's own files, which then hold a token")
    .option("--approve <terms>", APPROVE_HELP, repeated)
    .option("--undo", "put back everything that setup has changed")
    .addHelpText(
      "after",
      `
It shows its plan and asks. An entry is replaced only once its server has answered.
${examples("grammar setup", "grammar setup --yes", "grammar setup --undo")}`,
    )
    .action(action(setUp));
}

async function setUp(context: Context<SetupOptions>): Promise<void> {
  if (context.options.undo) await (await import("./undo.js")).undoSetup(context);
  else await (await import("./setup.js")).setUp(context);
}

/**
 * @reference command connect
 * The entry, in the [client's file](formats.md#client-files), runs `grammar mcp` by its full path. Its `env` has
 * `GRAMMAR_TOKEN`, `GRAMMAR_DATA`, `GRAMMAR_PORT`, any settings of `serve` that you gave, your `PATH`, and your proxy
 * and certificate variables, except a proxy with a password. A database address with a password is kept in a file,
 * which `GRAMMAR_DATABASE_URL_FILE` or `GRAMMAR_QUERY_DATABASE_URL_FILE` names. `TERMINAL_KEY` and `GRAMMAR_VAULT_KEY`
 * are never written, so you must keep a server that depends on them running. An entry with `GRAMMAR_URL` or `--http`
 * starts no server, and Claude Desktop does not take `--http`.
 *
 * Writing again replaces the entry and revokes its token. What that token denied or held stays so, and fields and
 * variables that you added are kept. If the client still has its own entry for an imported server, a broad token
 * follows the client's rules for it, unless `--scope` names that provider.
 */
export function addConnect(program: Command): void {
  const command = program
    .command("connect")
    .description("give an MCP client an entry for this server, with a token of its own")
    .argument("<client>", CLIENT_NAMES.join(", "))
    .option("--write", "put the entry in the client's file, and keep a backup (default: print it)")
    .option("--scope <scope>", "what the token reaches, as for `token mint` (default: act)", repeated)
    .option("--approve <terms>", APPROVE_HELP, repeated)
    .option("--name <name>", "the entry's name (default: grammar)")
    .option("--project", "use the current project's file, in place of the user's")
    .option("--file <path>", "use this file")
    .option("--http", "give the client the server's address, in place of a command")
    .addHelpText(
      "after",
      `
The entry starts the server when none is running.
${examples(
  "grammar connect claude-code --write",
  "grammar connect cursor --scope read --project --write",
  "grammar connect codex --allow-exec --workspace ~/project",
)}`,
    )
    .action(action(connect));
  command.optionsGroup("Settings of the server that the entry starts:");
  addSettings(command, (flag) => !SHARED_SETTINGS.includes(flag));
}

async function connect(context: Context<ConnectOptions>, client: string): Promise<void> {
  const { connectClient } = await import("./connect.js");
  await connectClient(context, client);
}

/**
 * @reference command import mcp
 * A server that fails stores nothing, and the command fails only if none was imported. `--json` gives each one's
 * `state`. Entries that agree in all but name are one server, and different servers of one name become `files` and
 * `files-2`. A name that other rows have as their provider gains `-mcp`. [Imported MCP
 * tools](formats.md#imported-mcp-tools) describes the rows.
 *
 * | In an entry | Becomes |
 * |---|---|
 * | `command`, `args`, `env`, `cwd` | The same. A project's server runs in its project |
 * | `envFile`, `env_vars`, Docker's `-e NAME` | `env`, read once |
 * | `url`, `httpUrl`, `serverUrl`, `type` | `url` and `transport`. On a 401 you are shown the `grammar login` command, and the next import uses that login |
 * | `headers`, `http_headers`, `env_http_headers`, `bearer_token_env_var` | `headers` |
 * | `timeout`, `tool_timeout_sec`, `startup_timeout_sec` | `timeout_ms` and `start_seconds` |
 * | `enabled_tools`, `disabled_tools`, `includeTools`, `excludeTools` | A row for each tool that any client has on |
 * | `headersHelper`, `sandboxEnabled`, Google credentials, a WebSocket or socket address | A refusal |
 *
 * Variables are filled in once, from your shell, in the client's own syntax: `${VAR}`, `${VAR:-default}`,
 * `${env:VAR}`, `${userHome}`, `${workspaceFolder}`, `~`, Gemini CLI's `$VAR`, and opencode's `{env:VAR}` and
 * `{file:PATH}`. An unset variable or an `${input:id}` becomes a vault name for you to set.
 *
 * Secrets go to the vault under names such as `MEMORY_TOKEN`, with `_2` added if another value has the name. A remote
 * server's are bound to its host. Paths, switches and ids such as `TENANT_ID` stay in the row, because vault values
 * are redacted from results.
 */
export function addImportMcp(group: Command): void {
  group
    .command("mcp")
    .description("make a row of each tool of the MCP servers in clients' configuration files")
    .argument("[file...]", "JSON or TOML; with none, the clients' own files are found")
    .option("--only <names...>", "just the servers with these names")
    .option("--pin", "hold later changes to their tools for the owner's approval")
    .option("--per-caller", "give each caller a session of its own")
    .option("--tier <tier>", "core, standard or deep, for every row")
    .option("--ontology <job>", "the job of every row")
    .option("--machine <name>", "start those that have a command on this joined machine")
    .option("--overwrite", "replace an upstream of the same name, and edits made here")
    .option("--dry-run", "only show the servers; start and store nothing")
    .option("-y, --yes", "start the servers of this folder's own files without asking")
    .addHelpText(
      "after",
      `
Secrets move to the vault, and the files are not changed. A dead server stops no others.
${examples("grammar import mcp", "grammar import mcp .mcp.json --only github --pin")}`,
    )
    .action(action(importMcp));
}

async function importMcp(context: Context<ImportMcpOptions>, files: string[]): Promise<void> {
  await (await import("./import.js")).importMcp(context, files);
}
