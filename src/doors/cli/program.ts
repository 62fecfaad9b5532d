import { type Command, CommanderError } from "commander";
import { GrammarError } from "../../kernel/errors.js";
import { runningPrograms } from "./command.js";
import type { CreateHost, Terminal } from "./host.js";
import { Output } from "./output.js";

export type Outline = [term: string, description: string][];

/**
 * Commands by their words, such as `vault` or `import markdown`. Each loads a function that adds the command to
 * its parent, which must be listed before it.
 */
export type CommandLoaders = Record<string, () => Promise<(parent: Command) => void>>;

/** Loads only the command that the line starts with. Any other line may need them all. */
export async function addCommands(
  program: Command,
  loaders: CommandLoaders,
  firstWord?: string,
): Promise<void> {
  const all = Object.entries(loaders).map(([words, load]) => ({ words: words.split(" "), load }));
  const named = all.filter(({ words }) => words[0] === firstWord);
  const loaded = await Promise.all(
    (named.length > 0 ? named : all).map(async ({ words, load }) => ({ words, add: await load() })),
  );
  for (const { words, add } of loaded)
    add((words.length > 1 && program.commands.find((command) => command.name() === words[0])) || program);
}

/** How `--help` lists each command. The build saves this, so that the list can be shown without loading them. */
export function outlineOf(program: Command): Outline {
  const help = program.createHelp();
  return program.commands.map((command) => [
    help.subcommandTerm(command),
    help.subcommandDescription(command),
  ]);
}

/** Runs one command line to its end, reports any failure, and gives the exit code. */
export async function runProgram(
  program: Command,
  words: string[],
  terminal: Terminal,
  createHost: CreateHost,
): Promise<number> {
  runningPrograms.set(program, { terminal, createHost });
  detachFromProcess(program, program.name(), terminal);
  try {
    await program.parseAsync(words, { from: "user" });
    return 0;
  } catch (error) {
    // Commander ends --help and --version by throwing.
    if (error instanceof CommanderError) return 0;
    return new Output(program.opts().json === true, terminal.stdout, terminal.stderr).fail(error);
  }
}

/** Makes commander write to the terminal's streams, and throw a usage error where it would exit. */
function detachFromProcess(command: Command, path: string, terminal: Terminal): void {
  const { stdout, stderr } = terminal;
  command.configureOutput({
    writeOut: (text) => stdout.write(text),
    writeErr: (text) => stderr.write(text),
    getOutHelpWidth: () => stdout.columns ?? 80,
    getErrHelpWidth: () => stderr.columns ?? 80,
    outputError: () => {},
  });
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
  for (const child of command.commands) detachFromProcess(child, `${path} ${child.name()}`, terminal);
}
