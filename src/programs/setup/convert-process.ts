import { existsSync, readFileSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { parseEnv } from "node:util";
import { isMarked } from "../../features/import/mcp/hidden.js";
import { wordsOf } from "../../features/import/mcp/typed-server.js";
import { decodeTextFile } from "../../kernel/unicode.js";
import { unfit } from "./entry-fields.js";
import { expanded, type Marked, type Pairs, type Reader, withoutSecrets } from "./reader.js";

export function processOf(reader: Reader): Marked {
  const { fields, at, hidden, variables } = reader;
  if (!fields.command?.trim()) throw unfit("It has neither a command nor a url.", "Correct the entry.");
  const line = variables.expandPath(fields.command.trim());
  // Cursor takes a whole command line here.
  const isLine = !fields.args?.length && /^\S+\s/.test(line) && !existsSync(resolve(at.project ?? "", line));
  const [program = "", ...words] = isLine ? wordsOf(line) : [line];
  const command = plain(program, "command");
  const args = [...words, ...(fields.args ?? []).map((arg) => variables.expandPath(arg, true))];
  const passedOn = /(?:docker|podman)(?:\.exe)?$/.test(command)
    ? args.filter((_, index) => /^(?:-e|--env)$/.test(args[index - 1] ?? ""))
    : [];
  // Clients pass these on only when they are set.
  const inherited = [...(fields.env_vars ?? []), ...passedOn]
    .filter((name) => at.env[name])
    .map((name): Pairs[0] => [name, variables.fromEnvironment(name)]);
  const env = [...inherited, ...envFileOf(reader), ...expanded(fields.env, variables)];
  const cwd = folderOf([command, ...args, ...env.map(([, value]) => value)], reader);
  const named = withoutSecrets(env, hidden);
  const isRelative = /[\\/]/.test(command) && !isAbsolute(command);
  return {
    server: {
      command: isRelative ? resolve(cwd ?? variables.folder, command) : command,
      args: args.length > 0 ? hidden.inArguments(args) : undefined,
      cwd,
      env: named,
    },
  };
}

function plain(text: string, field: string): string {
  if (!isMarked(text)) return text;
  throw unfit(
    `Its ${field} holds an input, a secret or a variable that is not set.`,
    "Set the variable, or write the value in the entry.",
  );
}

function folderOf(words: string[], { fields, at, variables }: Reader): string | undefined {
  if (fields.cwd) {
    const cwd = plain(variables.expandPath(fields.cwd), "cwd");
    return isAbsolute(cwd) ? resolve(cwd) : resolve(variables.folder, cwd);
  }
  if (at.project) return at.project;
  const values = words.map((word) => word.replace(/^--[\w-]+=/, "")).filter((word) => !isMarked(word));
  const paths = values.filter((word) => !isAbsolute(word) && /[\\/]|\.\w+$/.test(word));
  const found = at.folders.find((folder) => paths.some((path) => existsSync(resolve(folder, path))));
  if (found) {
    variables.followsFolder = true;
    return found;
  }
  return values.some((word) => /^\.\.?(?:$|[\\/])/.test(word)) ? variables.folder : undefined;
}

function envFileOf({ fields, variables }: Reader): Pairs {
  if (!fields.envFile) return [];
  const written = plain(variables.expandPath(fields.envFile), "envFile");
  const file = isAbsolute(written) ? written : resolve(variables.folder, written);
  try {
    return Object.entries(parseEnv(decodeTextFile(readFileSync(file)).replaceAll("\0", ""))) as Pairs;
  } catch {
    throw unfit(`Its envFile ${file} cannot be read.`, "Make that file, or take envFile out of the entry.");
  }
}
