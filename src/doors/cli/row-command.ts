import type { Command } from "commander";
import type { Reply } from "../../client/client.js";
import { declarationOf } from "../../client/client.js";
import type { RowArguments, RowKey, RowParameters } from "../../kernel/capability.js";
import { action, type Context, examples } from "./command.js";

type ArgumentName<Key extends RowKey> = keyof RowArguments<Key> & string;

/** An option that differs from what its argument's declaration would give. */
interface CustomOption<Key extends RowKey> {
  argument: ArgumentName<Key>;
  /** As commander writes them, such as `--search <text>`. */
  flags?: string;
  help?: string;
  parse?(text: string): unknown;
  required?: boolean;
}

interface RowCommand<Key extends RowKey> {
  row: Key;
  /** By default, the row's WHAT. */
  description?: string;
  /** The arguments that are given by position. */
  operands?: (ArgumentName<Key> | { argument: ArgumentName<Key>; help: string })[];
  /** Those that are given as options. `dry_run` becomes `--dry-run`. */
  options?: (ArgumentName<Key> | CustomOption<Key>)[];
  examples: string[];
  /** Shown with the seconds that have passed, while a slow call runs. */
  progress?: string;
  /** The text for a person. With `--json`, the reply is printed as it is. */
  print(reply: Reply<Key>, args: RowArguments<Key>): string;
  /** A remark for a person, on standard error. */
  note?(reply: Reply<Key>): string | undefined;
}

const asHelp = (sentence: string): string =>
  sentence.replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase()).replace(/\.$/, "");

const inFull = <Key extends RowKey>(given: ArgumentName<Key> | CustomOption<Key>): CustomOption<Key> =>
  typeof given === "string" ? { argument: given } : given;

/** Adds a command that only calls one row. Its operands, options and help come from the row's declaration. */
export function addRowCommand<Key extends RowKey>(
  parent: Command,
  name: string,
  spec: RowCommand<Key>,
): Command {
  const { what, schema } = declarationOf(spec.row);
  const helpFor = (argument: string): string => String(schema.properties[argument]?.description ?? "");
  const flagsFor = (argument: string): string => {
    const { type } = schema.properties[argument] ?? {};
    const value = type === "boolean" ? "" : type === "integer" ? " <count>" : " <text>";
    return `--${argument.replaceAll("_", "-")}${value}`;
  };
  const command = parent.command(name).description(spec.description ?? asHelp(what));
  const operands = (spec.operands ?? []).map(inFull<Key>).map(({ argument, help = helpFor(argument) }) => {
    command.argument(schema.required?.includes(argument) ? `<${argument}>` : `[${argument}]`, help);
    return argument;
  });
  const options = (spec.options ?? []).map(inFull<Key>).map(({ argument, flags, help, parse, required }) => {
    const option = command.createOption(flags ?? flagsFor(argument), help ?? helpFor(argument));
    if (parse) option.argParser(parse);
    command.addOption(option.makeOptionMandatory(required === true));
    return { argument, attribute: option.attributeName() };
  });

  async function run(context: Context<Record<string, unknown>>, ...words: unknown[]): Promise<void> {
    const { client, output } = context;
    const args = Object.fromEntries([
      ...operands.map((argument, index) => [argument, words[index]]),
      ...options.map(({ argument, attribute }) => [argument, context.options[attribute]]),
    ]);
    const calling = client.call(spec.row, ...([args] as RowParameters<Key>));
    const reply = await (spec.progress ? output.during(spec.progress, calling) : calling);
    output.result(reply, () => spec.print(reply, args));
    if (!output.json) output.note(spec.note?.(reply) ?? "");
  }
  return command.addHelpText("after", examples(...spec.examples)).action(action(run));
}
