import { type Command, Option } from "commander";
import { Client } from "../../client/client.js";
import type { Connection } from "../../client/transport.js";
import { confirmAsOwner } from "./confirmation.js";
import type { CommandHost, CreateHost, Settings, Terminal } from "./host.js";
import { Output } from "./output.js";
import { shellWord } from "./text.js";

/** What a command works with. The server is not looked for until a command needs it. */
export interface Context<Options = object> extends Pick<Terminal, "env" | "cwd" | "stdin"> {
  options: Options;
  settings: Settings;
  output: Output;
  client: Client;
  host: CommandHost;
  connection(): Promise<Connection>;
  /** A command to suggest, written so that it reaches the same data as this one. */
  commandLine(...words: string[]): string;
}

/** An option that sets a server setting, unlike the --limit of `search` or the --host of `vault set`. */
export class SettingOption extends Option {}

/** Where each running program runs. Commander hands an action only its command, so it is looked up from there. */
export const runningPrograms = new WeakMap<Command, { terminal: Terminal; createHost: CreateHost }>();

const programOf = (command: Command): Command => (command.parent ? programOf(command.parent) : command);

function settingFlagsOf(command: Command | null): Record<string, string | boolean | undefined> {
  if (!command) return {};
  const own = command.options
    .filter((option) => option instanceof SettingOption)
    .map((option) => {
      const value = command.getOptionValue(option.attributeName());
      // Commander reads --no-x as setting x to false.
      return [option.name(), option.negate ? !value || undefined : value];
    });
  return { ...settingFlagsOf(command.parent), ...Object.fromEntries(own) };
}

/** Makes a commander action of a function that takes the context and then the command's arguments. */
export function action<Options, Operands extends unknown[]>(
  run: (context: Context<Options>, ...operands: Operands) => Promise<void> | void,
): (this: Command) => Promise<void> {
  return async function () {
    const program = programOf(this);
    const running = runningPrograms.get(program);
    if (!running) throw new Error("A command must be started by runProgram.");
    const { terminal, createHost } = running;
    const options = this.optsWithGlobals();
    const host = createHost(settingFlagsOf(this), terminal);
    const output = new Output(options.json === true, terminal.stdout, terminal.stderr);
    let connecting: Promise<Connection> | undefined;
    const connection = (): Promise<Connection> => (connecting ??= host.connect());
    const context: Context<Options> = {
      options: options as Options,
      settings: host.settings,
      env: terminal.env,
      cwd: terminal.cwd,
      // Node opens standard input when it is first read from `process`, and most commands never need it.
      get stdin() {
        return terminal.stdin;
      },
      output,
      host,
      connection,
      client: new Client(connection, (subject, refusal) => confirmAsOwner(context, subject, refusal)),
      commandLine: (...words) => commandLine(program, words),
    };
    try {
      await run(context, ...(this.processedArgs as Operands));
    } finally {
      output.endProgress();
      await (await connecting?.catch(() => undefined))?.close();
    }
  };
}

function commandLine(program: Command, words: string[]): string {
  const shared = Object.entries(settingFlagsOf(program)).flatMap(([flag, value]) =>
    typeof value === "string" ? [`--${flag}`, withoutPassword(value)] : [],
  );
  return ["grammar", ...words, ...shared].map(shellWord).join(" ");
}

const withoutPassword = (address: string): string =>
  address.replace(/^(\w+:\/\/[^:/]*:).*@/, "$1PASSWORD@").replace(/([?&]password=)[^&]*/i, "$1PASSWORD");

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;

/** The parser of an option that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
