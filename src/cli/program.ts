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
