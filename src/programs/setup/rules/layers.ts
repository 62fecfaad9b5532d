// Reading the files in which clients keep their rules.
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isJsonObject, type Json, type JsonObject, objectOr, stringsOf } from "../../../kernel/json.js";
import { decodeTextFile } from "../../../kernel/unicode.js";
import { toLf } from "../../../util/lines.js";
import { readConfig, valueAt } from "../clients/config.js";
import { readIfThere } from "../clients/files.js";
import type { Named, SpecialRule } from "./rule.js";

/** One file of settings, or a part of one. */
export type Layer = { file: string; settings: JsonObject };

const parsed = new Map<string, { stamp: string; settings: JsonObject }>();

/** The files that exist. Each is parsed once, since Claude Code's is large and is read for every project. */
export const layersOf = (...files: (string | undefined)[]): Layer[] =>
  files.flatMap((file) => {
    if (!file || !existsSync(file)) return [];
    const { ino, size, mtimeMs } = statSync(file);
    const stamp = [ino, size, mtimeMs].join();
    const known = parsed.get(file);
    const settings = known?.stamp === stamp ? known.settings : readConfig(file).document;
    parsed.set(file, { stamp, settings });
    return { file, settings };
  });

export const partsOf = (layers: Layer[], ...keys: string[]): Layer[] =>
  layers.flatMap(({ file, settings }) => {
    const part = valueAt(settings, keys);
    return isJsonObject(part) ? { file, settings: part } : [];
  });

export const textsAt = ({ settings }: Layer, ...keys: string[]): string[] =>
  stringsOf(valueAt(settings, keys) ?? []);

export const tablesIn = (list: Json | undefined): JsonObject[] =>
  Array.isArray(list) ? list.filter(isJsonObject) : [];

export const keysIn = (layers: Layer[]): string[] => layers.flatMap(({ settings }) => Object.keys(settings));

export function filesIn(folder: string, ending: string, recursive = false): string[] {
  try {
    const names = readdirSync(folder, { recursive, encoding: "utf8" });
    return names
      .filter((name) => name.endsWith(ending))
      .sort()
      .map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** The folders from the top of the project's repository down to the project. */
export function foldersDownTo(project: string | undefined): string[] {
  if (project === undefined) return [];
  const folders = [project];
  for (let folder = project; !existsSync(join(folder, ".git")); folders.unshift(folder)) {
    if (folder === dirname(folder)) return [project];
    folder = dirname(folder);
  }
  return folders;
}

/** Of tables of servers, the file of one that has other settings under this server's name. */
export const redefinedIn = (tables: Layer[], { name, value }: Named): string | undefined =>
  value &&
  tables.find(({ settings }) => Object.hasOwn(settings, name) && !isDeepStrictEqual(settings[name], value))
    ?.file;

/** The same, for a client that takes only the last entry of a name. */
export const replacedIn = (tables: Layer[], server: Named): string | undefined =>
  redefinedIn(tables.filter(({ settings }) => Object.hasOwn(settings, server.name)).slice(-1), server);

/** The front matter of the Markdown files in which agents, commands and skills are defined. */
const frontMatterIn = (files: string[]): { file: string; text: string }[] =>
  files.flatMap((file) => {
    const bytes = existsSync(file) && statSync(file).isFile() ? readIfThere(file) : undefined;
    const text = /^---\s*\n(.*?)\n---/s.exec(toLf((bytes && decodeTextFile(bytes)) ?? ""))?.[1];
    return text ? { file, text } : [];
  });

/** A rule for each word of those files' front matter that names tools. */
export const agentRules = (files: string[], patternsIn: (text: string) => string[]): SpecialRule[] =>
  frontMatterIn(files).flatMap(({ file, text }) =>
    patternsIn(text.replace(/^description:.*(?:\n[ \t].*)*/m, "")).map((pattern) => ({
      pattern,
      file,
      what: "a rule for one agent, command or skill",
    })),
  );

/** Hooks that run before or after a call go by the tool's name, which changes. One for every tool still runs. */
export const hookRules = (layers: Layer[], events: string[]): SpecialRule[] =>
  partsOf(layers, "hooks").flatMap(({ file, settings }) =>
    events
      .flatMap((event) => tablesIn(settings[event]))
      .flatMap((hook) => {
        const [matcher = ""] = stringsOf(hook.matcher ?? "");
        const inCommands = tablesIn(hook.hooks).flatMap(
          (each) => JSON.stringify(objectOr(each)).match(/mcp_[\w*-]+/g) ?? [],
        );
        return [...patternsOfMatcher(matcher), ...inCommands.map((name) => `${name}*`)];
      })
      .map((pattern) => ({ pattern, file, what: "a hook" })),
  );

function patternsOfMatcher(matcher: string): (string | RegExp)[] {
  if (/^[\w|, -]*$/.test(matcher)) return matcher.split(/[|, ]+/).filter(Boolean);
  try {
    const pattern = new RegExp(matcher);
    return pattern.test("") ? [] : [pattern];
  } catch {
    // As `*` is, which means every tool.
    return [];
  }
}
