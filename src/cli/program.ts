import type { Command } from "commander";
import { addCommands, bareProgram, type CommandLoaders } from "../doors/cli/program.js";
import { FEATURES } from "../features/index.js";
import { VERSION } from "../hosts/node/version.js";

/** In the order of `--help`. */
const COMMANDS: CommandLoaders = {
  serve: async () => (await import("../programs/server/serve.js")).addServe,
  stop: async () => (await import("../programs/server/stop.js")).addStop,
  connect: async () => (await import("../programs/setup/connect-command.js")).addConnect,
  setup: async () => (await import("../programs/setup/setup-command.js")).addSetup,
  ...Object.fromEntries(FEATURES.flatMap(({ commands = {} }) => Object.entries(commands))),
  "import mcp": async () => (await import("../programs/setup/import-command.js")).addImportMcp,
  "work run": async () => (await import("../programs/worker/run-command.js")).addWorkRun,
  "work report": async () => (await import("../programs/worker/report-command.js")).addWorkReport,
  backup: async () => (await import("../programs/server/backup.js")).addBackup,
  restore: async () => (await import("../programs/server/restore.js")).addRestore,
  mcp: async () => (await import("../programs/server/mcp.js")).addMcp,
};

/** The program with the command that a line starts with, or else with all of them. */
export async function loadProgram(firstWord?: string): Promise<Command> {
  const program = bareProgram(VERSION);
  await addCommands(program, COMMANDS, firstWord);
  return program;
}
