import { type Command, Option } from "commander";
import { type GivenFlags, resolveSettings, SETTING_FLAGS, type Settings } from "../node/settings.js";
import { Client } from "./client.js";
import type { Connection } from "./connection.js";
import { Output } from "./output.js";

type SettingDeclaration = (typeof SETTING_FLAGS)[number];

/** What a command works with. The server is not looked for until a command needs it. */
export interface Context<Options = object> {
  options: Options;
  settings: Settings;
  output: Output;
  client: Client;
  connection(): Promise<Connection>;
}

export const isSharedSetting = ({ flag }: SettingDeclaration): boolean =>
  flag === "data" || flag === "database-url";

export const optionOf = ({ flag, value, help }: SettingDeclaration): Option =>
  new Option(`--${flag} ${value}`.trim(), help);

/** Options of the program itself, which may stand anywhere on any command's line. */
export function addSharedOptions(program: Command): void {
  program.option("--json", "print JSON, failures too");
  for (const setting of SETTING_FLAGS.filter(isSharedSetting)) program.addOption(optionOf(setting));
}

/** Makes a commander action of a function that takes the context and then the command's arguments. */
export function action<Options, Operands extends unknown[]>(
  run: (context: Context<Options>, ...operands: Operands) => Promise<void> | void,
): (this: Command) => Promise<void> {
  return async function () {
    const options = this.optsWithGlobals();
    const flags: GivenFlags = Object.fromEntries(
      SETTING_FLAGS.map((setting) => [setting.flag, options[optionOf(setting).attributeName()]]),
    );
    const settings = resolveSettings(flags, process.env);
    const output = new Output(options.json === true);
    let connecting: Promise<Connection> | undefined;
    const connection = (): Promise<Connection> =>
      (connecting ??= import("./connection.js").then(({ connect }) => connect(settings, process.env)));
    try {
      await run(
        { options: options as Options, settings, output, connection, client: new Client(connection) },
        ...(this.processedArgs as Operands),
      );
    } finally {
      output.endProgress();
      await (await connecting?.catch(() => undefined))?.close();
    }
  };
}

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;

/** The parser of an option that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
