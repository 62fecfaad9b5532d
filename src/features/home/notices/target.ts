import type { Call } from "../../../kernel/answer.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import type { Directory } from "../../../kernel/rows/directory.js";

/** What chat APIs call a message's text. */
const TEXT_NAMES = ["text", "message", "content", "body"];

/**
 * Reads a setting such as `IMSG_SEND to=+15555550100`, and gives the call for a text. The text goes to the
 * argument that is named as a message is, or else to the last required one, or else to the first.
 */
export async function noticeCall(directory: Directory, setting: string): Promise<(text: string) => Call> {
  const [written = "", ...pairs] = setting.trim().split(/(?<!\s)\s+(?=[\w.-]+=)/);
  const row = await directory.catalog.find(written.toUpperCase());
  if (!row)
    throw new GrammarError(
      "unknown_key",
      `No row has the key ${quoted(written)}.`,
      "Add that row, or name another with `grammar notify KEY`.",
    );
  const { key, enabled, input_schema } = row.definition;
  if (!enabled) throw new GrammarError("disabled", `${key} is disabled.`, "Enable it, or name another row.");
  const given = new Map(
    pairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]),
  );
  const names = input_schema["x-arg-order"];
  const unknown = [...given.keys()].find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new GrammarError(
      "bad_arguments",
      `${key} has no argument ${quoted(unknown)}.`,
      `Its arguments are: ${names.join(", ") || "none"}.`,
    );
  const free = names.filter((name) => !given.has(name));
  const required = free.filter((name) => input_schema.required?.includes(name));
  const textName = TEXT_NAMES.find((name) => free.includes(name)) ?? required.at(-1) ?? free[0];
  if (textName === undefined)
    throw new GrammarError(
      "bad_arguments",
      `${key} has no argument left for the text.`,
      "Name a row that takes a message.",
    );
  const missing = required.filter((name) => name !== textName);
  if (missing.length > 0)
    throw new GrammarError(
      "bad_arguments",
      `${key} needs ${missing.join(" and ")} as well as the text.`,
      `Name it as "${[setting.trim(), ...missing.map((name) => `${name}=…`)].join(" ")}".`,
    );
  return (text) => ({ key, args: { ...Object.fromEntries(given), [textName]: text } });
}
