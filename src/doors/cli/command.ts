import { type Command, Option } from "commander";
import { Client } from "../../client/client.js";
import {
  type GivenFlags,
  resolveSettings,
  SETTING_FLAGS,
  type SettingFlag,
  type Settings,
} from "../../hosts/node/settings.js";
import type { Connection } from "./connection.js";
import { Output } from "./output.js";
import { shellWord } from "./text.js";

type SettingDeclaration = (typeof SETTING_FLAGS)[number];

/** What a command works with. The server is not looked for until a command needs it. */
export interface Context<Options = object> {
  options: Options;
  settings: Settings;
  output: Output;
  client: Client;
  connection(): Promise<Connection>;
  /** A command to suggest, written so that it reaches the same data as this one. */
  commandLine(...words: string[]): string;
}

/** An option that sets a server setting, unlike the --limit of `search` or the --host of `vault set`. */
class SettingOption extends Option {
  constructor(readonly setting: SettingDeclaration) {
    super(`--${setting.flag} ${setting.value}`.trim(), setting.help);
  }
}

export const SHARED_SETTINGS: SettingFlag[] = ["data", "database-url"];

export function addSettings(command: Command, isWanted: (flag: SettingFlag) => boolean): void {
  for (const setting of SETTING_FLAGS)
    if (isWanted(setting.flag)) command.addOption(new SettingOption(setting));
}

function givenFlags(command: Command | null): GivenFlags {
  if (!command) return {};
  const own = command.options
    .filter((option) => option instanceof SettingOption)
    .map((option) => [option.setting.flag, command.getOptionValue(option.attributeName())]);
  return { ...givenFlags(command.parent), ...Object.fromEntries(own) };
}

/** Makes a commander action of a function that takes the context and then the command's arguments. */
export function action<Options, Operands extends unknown[]>(
  run: (context: Context<Options>, ...operands: Operands) => Promise<void> | void,
): (this: Command) => Promise<void> {
  return async function () {
    const options = this.optsWithGlobals();
    const flags = givenFlags(this);
    const settings = resolveSettings(flags, process.env);
    const output = new Output(options.json === true);
    let connecting: Promise<Connection> | undefined;
    const connection = (): Promise<Connection> =>
      (connecting ??= import("./connection.js").then(({ connect }) => connect(settings, process.env)));
    try {
      await run(
        {
          options: options as Options,
          settings,
          output,
          connection,
          client: new Client(connection),
          commandLine: (...words) => commandLine(words, flags),
        },
        ...(this.processedArgs as Operands),
      );
    } finally {
      output.endProgress();
      await (await connecting?.catch(() => undefined))?.close();
    }
  };
}

function commandLine(words: string[], flags: GivenFlags): string {
  const shared = SHARED_SETTINGS.flatMap((flag) => {
    const value = flags[flag];
    return typeof value === "string" ? [`--${flag}`, withoutPassword(value)] : [];
  });
  return ["grammar", ...words, ...shared].map(shellWord).join(" ");
}

const withoutPassword = (address: string): string =>
  address.replace(/^(\w+:\/\/[^:/]*:).*@/, "$1PASSWORD@").replace(/([?&]password=)[^&]*/i, "$1PASSWORD");

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;

/** The parser of an option that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
