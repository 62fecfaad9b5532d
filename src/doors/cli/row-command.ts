import type { Command } from "commander";
import type { Reply } from "../../client/client.js";
import { declarationOf } from "../../client/declarations.js";
import type { RowArguments, RowKey, RowParameters } from "../../kernel/capability.js";
import { action, type Context, examples } from "./command.js";

type ArgumentName<Key extends RowKey> = keyof RowArguments<Key> & string;

interface RowCommand<Key extends RowKey> {
  row: Key;
  /** By default, the row's WHAT. */
  description?: string;
  /** The arguments that are given by position. */
  operands?: ArgumentName<Key>[];
  /** Those that are given as options. `dry_run` becomes `--dry-run`. */
  options?: ArgumentName<Key>[];
  examples: string[];
  /** The text for a person. With `--json`, the reply is printed as it is. */
  print(reply: Reply<Key>, args: RowArguments<Key>): string;
}

const asHelp = (sentence: string): string =>
  sentence.replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase()).replace(/\.$/, "");

/** Adds a command that only calls one row. Its operands, options and help come from the row's declaration. */
export function addRowCommand<Key extends RowKey>(
  parent: Command,
  name: string,
  spec: RowCommand<Key>,
): Command {
  const { what, schema } = declarationOf(spec.row);
  const { operands = [], options = [] } = spec;
  const helpFor = (argument: string): string => String(schema.properties[argument]?.description ?? "");
  const command = parent.command(name).description(spec.description ?? asHelp(what));
  for (const operand of operands)
    command.argument(schema.required?.includes(operand) ? `<${operand}>` : `[${operand}]`, helpFor(operand));
  const attributes = options.map((argument) => {
    const { type } = schema.properties[argument] ?? {};
    const value = type === "boolean" ? "" : type === "integer" ? " <count>" : " <text>";
    const option = command.createOption(`--${argument.replaceAll("_", "-")}${value}`, helpFor(argument));
    command.addOption(option);
    return [argument, option.attributeName()] as const;
  });
  return command.addHelpText("after", examples(...spec.examples)).action(
    action(
      async ({ client, output, options: given }: Context<Record<string, unknown>>, ...words: unknown[]) => {
        const args = Object.fromEntries([
          ...operands.map((operand, index) => [operand, words[index]]),
          ...attributes.map(([argument, attribute]) => [argument, given[attribute]]),
        ]);
        const reply = await client.call(spec.row, ...([args] as RowParameters<Key>));
        output.result(reply, () => spec.print(reply, args));
      },
    ),
  );
}
