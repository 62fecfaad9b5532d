import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { shellWord } from "../../doors/cli/text.js";
import { isWithin } from "../../executor/is-within.js";
import { announceSettings } from "../../hosts/node/announcements.js";
import { variablesOf } from "../launch.js";
import { addSettings, SHARED_SETTINGS } from "../settings.js";
import { stopSignal, untilStopped } from "../until-stopped.js";

/**
 * @reference command serve
 * Each flag is also a variable, as `--public-url` is `GRAMMAR_PUBLIC_URL`, and the flag wins. `GRAMMAR_SANDBOX_ALLOW`
 * separates its paths as `PATH` does. `GRAMMAR_DATABASE_URL_FILE` and `GRAMMAR_QUERY_DATABASE_URL_FILE` name files
 * that hold those addresses. Without `--workspace`, commands run in `workspace` in the data folder, and no files are
 * shared. If several servers run on one data folder, commands reach the newest.
 *
 * `--public-url` goes into each row's `invocation_curl`. If it has a path, have the proxy take that off. The directory
 * can be read without a key only on loopback with no `--public-url` or `--allow-host`, or with `--public-directory`.
 * Such reads leave out `target`, `auth`, templates and `last_response`.
 */
export function addServe(program: Command): void {
  const command = program
    .command("serve")
    .description("run the server")
    .addHelpText(
      "after",
      `
Each option is also a variable: --allow-exec is GRAMMAR_ALLOW_EXEC=1.
TERMINAL_KEY, when set, is the owner key.
${examples(
  "grammar serve",
  "grammar serve --port 9000 --allow-exec --workspace ~/project",
  "grammar serve --database-url postgres://grammar@localhost/grammar",
)}`,
    )
    .action(action(serve));
  addSettings(command, (flag) => !SHARED_SETTINGS.includes(flag));
}

async function serve(context: Context<{ data?: string }>): Promise<void> {
  const { settings, output } = context;
  const { listen } = await import("../../hosts/node/listen.js");
  const { url, close } = await listen(settings);
  const stopping = stopSignal();
  const { databaseUrl: _database, queryDatabaseUrl: _queries, ...plain } = settings;
  announceSettings(settings.data, url, variablesOf({ ...plain, port: Number(new URL(url).port || 80) }));
  output.result({ ok: true, url, data: settings.data, pid: process.pid }, () => welcome(context, url));
  await untilStopped(stopping);
  await close();
}

function welcome({ settings, options }: Context<{ data?: string }>, url: string): string {
  const script = process.argv[1] ?? "";
  const installed = isOnPath("grammar");
  const inCheckout = isWithin(process.cwd(), script);
  const setUp = [
    !installed && `alias grammar=${shellWord(`node ${shellWord(script)}`)}`,
    (options.data ?? process.env.GRAMMAR_DATA) && `export GRAMMAR_DATA=${shellWord(settings.data)}`,
  ].filter((line) => typeof line === "string" && line !== "");
  return [
    `build-grammar is listening on ${url}${settings.publicUrl ? `, as ${settings.publicUrl}` : ""}`,
    `Its data folder is ${settings.data}`,
    "",
    settings.ownerKey ? "In another terminal, with the same TERMINAL_KEY set:" : "In another terminal:",
    ...setUp.map((line) => `  ${line}`),
    "  export TERMINAL_KEY=$(grammar key)",
    "",
    "Then try:",
    "  grammar call ECHO hello",
    "  grammar search run a sql query",
    `  curl ${shellWord(`${url}/api/dispatch`)} -H "x-terminal-key: $TERMINAL_KEY" -d '{"key":"ECHO","body":"hello"}'`,
    "  grammar import openapi FILE_OR_URL --provider NAME",
    "",
    `MCP clients connect to ${settings.publicUrl ?? url}/mcp, or run \`grammar mcp\`.`,
    ...(!installed && inCheckout ? ["`npm link` in this folder puts grammar on the path for good."] : []),
  ].join("\n");
}

/** Whether another terminal would find the program. The folders that npm and npx add last only for their run. */
const isOnPath = (program: string): boolean =>
  (process.env.PATH ?? "")
    .split(delimiter)
    .some((folder) => !folder.includes("node_modules") && existsSync(join(folder, program)));
