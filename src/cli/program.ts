import { readFileSync } from "node:fs";
import { Command } from "commander";
import { examples } from "../doors/cli/command.js";
import type { Terminal } from "../doors/cli/host.js";
import { addCommands, type CommandLoaders, type Outline, runProgram } from "../doors/cli/program.js";
import { FEATURES } from "../features/index.js";
import { VERSION } from "../hosts/node/version.js";
import { parseStored } from "../kernel/json.js";
import { addSettings, SHARED_SETTINGS } from "../programs/settings.js";
import { createHost } from "./host.js";

/** In the order of `--help`. */
const COMMANDS: CommandLoaders = {
  serve: async () => (await import("../programs/server/serve.js")).addServe,
  stop: async () => (await import("../programs/server/stop.js")).addStop,
  service: async () => (await import("../programs/service/commands.js")).addService,
  sandbox: async () => (await import("../programs/server/sandbox.js")).addSandbox,
  embeddings: async () => (await import("../programs/embeddings/commands.js")).addEmbeddings,
  connect: async () => (await import("../programs/setup/commands.js")).addConnect,
  setup: async () => (await import("../programs/setup/commands.js")).addSetup,
  ...Object.fromEntries(FEATURES.flatMap(({ commands = {} }) => Object.entries(commands))),
  "import mcp": async () => (await import("../programs/setup/commands.js")).addImportMcp,
  "machine join": async () => (await import("../programs/machine/join.js")).addJoin,
  "work run": async () => (await import("../programs/worker/commands.js")).addWorkRun,
  "work report": async () => (await import("../programs/worker/commands.js")).addWorkReport,
  backup: async () => (await import("../programs/server/backup.js")).addBackup,
  restore: async () => (await import("../programs/server/backup.js")).addRestore,
  mcp: async () => (await import("../programs/server/mcp.js")).addMcp,
};

/** Runs one command line in this process, and gives its exit code. No program that it starts inherits `ownerKey`. */
export async function run(words: string[], terminal: Terminal, ownerKey?: string | Error): Promise<number> {
  const needsNoCommand = /^(?:--help|-h|--version|-V)$/.test(words.join(" "));
  const program = needsNoCommand ? outlinedProgram() : await loadProgram(words[0]);
  return runProgram(program, words, terminal, (flags) => {
    if (ownerKey instanceof Error) throw ownerKey;
    const host = createHost(flags, terminal);
    host.settings.ownerKey ??= ownerKey;
    return host;
  });
}

/** The program with the command that a line starts with, or else with all of them. */
export async function loadProgram(firstWord?: string): Promise<Command> {
  const program = bareProgram();
  await addCommands(program, COMMANDS, firstWord);
  return program;
}

/** The program with only its commands' names and descriptions, which the build saved. */
function outlinedProgram(): Command {
  const program = bareProgram();
  const file = new URL("../../dist/cli/outline.json", import.meta.url);
  for (const [term, description] of parseStored<Outline>(readFileSync(file, "utf8")))
    program.command(term).description(description);
  return program;
}

/**
 * @reference command grammar
 * A command reaches the server at `GRAMMAR_URL`, through no proxy. Without that variable it reaches the server that is
 * running on the data folder, unless `--database-url` differs from that server's, even in spelling. Otherwise it opens
 * the database itself, and takes the settings of `serve` from their variables, as in
 * `GRAMMAR_ALLOW_EXEC=1 grammar call KEY`. Its credential is `GRAMMAR_TOKEN`, or else `TERMINAL_KEY`, or else the
 * folder's owner key, which goes only to that folder's server.
 *
 * Results go to standard output, and progress, receipt ids and failures to standard error. The exit status is 1 for a
 * failure, and 2 for a call that waits for approval. With `--json`, standard output is one JSON value: the answer, or
 * a [failure](errors.md). `serve --json` prints `{ok, url, data, pid}` once it is ready. Control characters are
 * removed on a terminal, and kept in a pipe. A call has no time limit but its row's `timeout_ms`.
 *
 * A duration is a number of seconds, or is written as `30m`, `1h`, `7d` or `2w`. A date alone is midnight in UTC, and
 * a time with no zone is local.
 */

/** The program without its commands. */
function bareProgram(): Command {
  const program = new Command("grammar")
    .description("One server between your AI agents and their tools.")
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true })
    .addHelpText(
      "after",
      `
Commands reach GRAMMAR_URL with GRAMMAR_TOKEN, or else TERMINAL_KEY. With none set
they find the local server, and with none running they work on the data folder.
${examples("grammar serve", "grammar search run a sql query", "grammar call ECHO hello")}`,
    );
  // The program's own options may stand anywhere on any command's line.
  program.option("--json", "print JSON, failures too");
  addSettings(program, (flag) => SHARED_SETTINGS.includes(flag));
  return program;
}
