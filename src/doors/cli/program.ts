import { Command } from "commander";
import { GrammarError } from "../../kernel/errors.js";
import { addSettings, examples, SHARED_SETTINGS } from "./command.js";

export type Outline = [term: string, description: string][];

/**
 * Commands by their words, such as `vault` or `import markdown`. Each loads a function that adds the command to
 * its parent, which must be listed before it.
 */
export type CommandLoaders = Record<string, () => Promise<(parent: Command) => void>>;

/** The program without its commands. */
export function bareProgram(version: string): Command {
  const program = new Command("grammar")
    .description("One server between your AI agents and their tools.")
    .version(version)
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
