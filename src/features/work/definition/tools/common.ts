import type { Part } from "../../../../kernel/host/tracer.js";
import { isJsonObject } from "../../../../kernel/json.js";
import { joinPath, nameOf, upwards } from "../files.js";
import { readConfig, unlessEmpty, valueAt } from "../formats.js";
import { argumentsOf } from "../shell.js";
import type { Ecosystem, Invocation, Tool, View } from "../tool.js";

/** Where a runner is configured: a pattern of files, and perhaps the only keys in them that are its own. */
export type Config = string | [pattern: string, ...keys: string[]];

const CONFIG_FLAGS = ["-c", "--config", "--config-file", "--rcfile", "--project", "-p"];
const TESTS = "**/{*.test.*,*.spec.*,test_*,*_test.*,test.*,tests.*,test/*,tests/*,spec/*,__tests__/*}";

/** Runners look for their configuration in the folders above too. */
export const configParts = (folder: string, configs: Config[]): Part[] =>
  configs.flatMap((config) => {
    const [path, ...keys] = typeof config === "string" ? [config] : config;
    const view: Part["view"] = keys.length > 0 ? ["key", ...keys] : undefined;
    return upwards(folder).map((above) => ({
      folder: above,
      path: above === folder ? path : path.replace("**/", ""),
      view,
    }));
  });

/** Protects a runner's configuration, unless there are no tests and none of it, so that the task is to set it up. */
export async function protectConfig(call: Invocation, configs: Config[], ...more: Part[]): Promise<void> {
  const { files, folder } = call;
  const parts = configParts(folder, configs);
  for (const path of argumentsOf(call.args, CONFIG_FLAGS).given(...CONFIG_FLAGS)) {
    const isShared = parts.some((part) => part.view && nameOf(part.path) === nameOf(path));
    if (!isShared && (await files.isFile(joinPath(folder, path)))) parts.push({ folder, path, exact: true });
  }
  let isInUse = (await files.find(folder, TESTS)).length > 0;
  for (const { folder, path, view: [, ...keys] = [] } of parts) {
    for (const file of isInUse ? [] : await files.find(folder, path))
      isInUse ||= (await key.read(files, file, keys)) !== undefined;
  }
  if (isInUse) call.protect(...parts, ...more);
}

/** A program that runs the command among its arguments. Each has its own options, so the command is recognised. */
export const wrapper: Tool = async ({ args, files, folder, knows, run }) => {
  for (const [index, word] of args.entries()) {
    if (knows(word) || (word.includes("/") && (await files.isFile(joinPath(folder, word)))))
      return run(args.slice(index));
  }
};

const shell: Tool = async ({ args, run, runFile }) => {
  const [first] = argumentsOf(
    args.map((word) => word.replace(/^-[a-z]+o$/, "-o")),
    ["-o"],
  ).operands;
  if (first) await (args.some((word) => /^-[a-z]*c$/.test(word)) ? run(first) : runFile(first, true));
};

/** Runs the file that is its first operand. */
export const interpreter: Tool = async ({ args, runFile }) => {
  const [first] = argumentsOf(args).operands;
  if (first) await runFile(first);
};

const key: View = {
  read: async (files, path, keys) => valueAt(await readConfig(files, path), ...keys),
  label: (keys) => keys.join("."),
};

export const common: Ecosystem = {
  tools: {
    "sh bash dash zsh ksh source .": shell,
    "ruby perl php": interpreter,
    "env exec command time timeout nice nohup sudo xargs xvfb-run cross-env dotenv": wrapper,
  },
  views: {
    key,
    text: { read: async (files, path) => (await files.read(path))?.trimEnd() },
    exists: { read: async (files, path) => (await files.isFile(path)) || undefined },
    /** All of a file but the keys that fit a regular expression, for a tool that has too many ways to run nothing. */
    except: {
      async read(files, path, [harmless = ""]) {
        const config = await readConfig(files, path);
        if (!isJsonObject(config)) return config ?? undefined;
        const pattern = new RegExp(harmless, "i");
        return unlessEmpty(
          Object.fromEntries(Object.entries(config).filter(([name]) => !pattern.test(name))),
        );
      },
    },
  },
};
