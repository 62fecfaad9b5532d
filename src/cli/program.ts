import { Command } from "commander";
import { GrammarError } from "../kernel/errors.js";
import { VERSION } from "../hosts/node/version.js";
import { addSettings, examples, SHARED_SETTINGS } from "../doors/cli/command.js";

export type Outline = [term: string, description: string][];

/** In the order of `--help`. Each loads what is slow to load only when it runs. */
const COMMANDS: Record<string, () => Promise<(program: Command) => void>> = {
  serve: async () => (await import("../programs/server/serve.js")).addServe,
  stop: async () => (await import("../programs/server/stop.js")).addStop,
  connect: async () => (await import("../programs/setup/connect-command.js")).addConnect,
  setup: async () => (await import("../programs/setup/setup-command.js")).addSetup,
  key: async () => (await import("../features/tokens/commands/key.js")).addKey,
  open: async () => (await import("../features/tokens/commands/open.js")).addOpen,
  search: async () => (await import("../features/directory/commands/search.js")).addSearch,
  show: async () => (await import("../features/directory/commands/show.js")).addShow,
  call: async () => (await import("../features/directory/commands/call.js")).addCall,
  ask: async () => (await import("../features/directory/commands/ask.js")).addAsk,
  test: async () => (await import("../features/directory/commands/test.js")).addTest,
  edit: async () => (await import("../features/directory/commands/edit.js")).addEdit,
  import: async () => (await import("../features/import/commands/import.js")).addImport,
  sync: async () => (await import("../features/import/commands/sync.js")).addSync,
  status: async () => (await import("../features/import/commands/status.js")).addStatus,
  export: async () => (await import("../features/directory/commands/export.js")).addExport,
  vault: async () => (await import("../features/vault/commands/vault.js")).addVault,
  login: async () => (await import("../features/vault/commands/login.js")).addLogin,
  logout: async () => (await import("../features/vault/commands/logout.js")).addLogout,
  token: async () => (await import("../features/tokens/commands/token.js")).addToken,
  work: async () => (await import("../features/work/commands/work.js")).addWork,
  receipt: async () => (await import("../features/receipts/commands/receipt.js")).addReceipt,
  audit: async () => (await import("../features/receipts/commands/audit.js")).addAudit,
  backup: async () => (await import("../programs/server/backup.js")).addBackup,
  restore: async () => (await import("../programs/server/restore.js")).addRestore,
  mcp: async () => (await import("../programs/server/mcp.js")).addMcp,
};

/** The program without its commands. */
export function bareProgram(): Command {
  const program = new Command("grammar")
    .description("One server between your AI agents and their tools.")
    .version(VERSION)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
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

/** Loads only the command that the line starts with. Any other line may need them all. */
export async function addCommands(program: Command, firstWord = ""): Promise<void> {
  const named = Object.entries(COMMANDS).find(([name]) => name === firstWord)?.[1];
  const loaders = named ? [named] : Object.values(COMMANDS);
  for (const add of await Promise.all(loaders.map((load) => load()))) add(program);
}

/** How `--help` lists each command. The build saves this, so that the list can be shown without loading them. */
export async function outline(): Promise<Outline> {
  const program = bareProgram();
  await addCommands(program);
  const help = program.createHelp();
  return program.commands.map((command) => [
    help.subcommandTerm(command),
    help.subcommandDescription(command),
  ]);
}

export function throwUsageErrors(command: Command, path: string): void {
  command.exitOverride((error) => {
    if (error.exitCode === 0) throw error;
    const problem =
      error.code === "commander.help" ? `${path} needs a command` : error.message.replace(/^error: /, "");
    const [first = "", suggestion] = problem.split("\n");
    throw new GrammarError(
      "bad_request",
      first.replace(/\.?$/, ".").replace(/^(?!grammar)./, (letter) => letter.toUpperCase()),
      [suggestion?.slice(1, -1), `See \`${path} --help\`.`].filter(Boolean).join(" "),
    );
  });
  for (const child of command.commands) throwUsageErrors(child, `${path} ${child.name()}`);
}
