import { type Json, textOf } from "../../kernel/json.js";
import { joinBody } from "../../kernel/syntax/body.js";
import { formatTag } from "../../kernel/syntax/tags.js";
import type { Schema } from "./schema/schema.js";
import { typeOf, variantsOf } from "./schema/schema.js";
import { asSentence, plainText, shorten } from "./text.js";

interface DocArgument {
  name: string;
  schema: Schema;
  required: boolean;
  prose: string;
  /** Shown in place of the schema's type. */
  type?: string;
  /** Its value in EX. Arguments that have one come first. */
  example?: Json;
}

/** Each text must be a single line. */
type DocBlock = Record<"key" | "what" | "when" | "tests", string> & { list: DocArgument[] };

/** Clients cut a tool's description at 2 KB. */
const MOST_BLOCK_CHARS = 2000;
const LEAST_REST_CHARS = 100;
const MOST_ENUM_CHARS = 70;
/** Characters for the description of a required argument and of an optional one, tried until the block fits. */
const DETAIL = [
  [140, 90],
  [100, 60],
  [80, 36],
  [60, 0],
] as const;

/** Writes an imported row's doc block. Imported text never starts a line, so it cannot forge a label or an argument. */
export function writeDocBlock({ key, what, when, list, tests }: DocBlock): string {
  const pieces = list
    .filter(({ example }) => example !== undefined)
    .map(({ example }) => textOf(example ?? null).replace(/[\r\n]+/g, " "));
  const head = [`# WHAT: ${asSentence(shorten(what, 160))}`, `# WHEN_TO_USE: ${when}`];
  const tail = [`# EX: ${formatTag(key, joinBody(pieces, list.length))}`, `# TESTS: ${tests}`];
  const maxChars = MOST_BLOCK_CHARS - [...head, ...tail].join("\n").length - 12;
  return [...head, `# ARGS: ${argsText(list, maxChars)}`, ...tail].join("\n");
}

function argsText(list: DocArgument[], maxChars: number): string {
  if (list.length === 0) return "none.";
  const separator = "\n#   ";
  const facts = list.map((argument, index) => ({
    head: `$${index + 1} = ${argument.name} (${argument.type ?? typeText(argument.schema)}${argument.required ? "" : ", optional"})`,
    // `$2` in prose would read as the start of another entry.
    prose: argument.prose.replace(/\$(?=\d)/g, "$ "),
    choices: choicesText(argument.schema),
    isNeeded: argument.required || argument.example !== undefined,
  }));
  let entries: string[] = [];
  for (const [needed, optional] of DETAIL) {
    entries = facts.map(({ head, prose, choices, isNeeded }) => {
      const length = isNeeded ? needed : optional;
      const detail =
        length === 0 ? "" : [asSentence(shorten(prose, length)), choices].filter(Boolean).join(" ");
      return detail ? `${head} - ${detail}` : head;
    });
    if (entries.join(separator).length <= maxChars) return entries.join(separator);
  }
  const withRest = (shown: number): string => {
    const names = list.slice(shown).map(({ name }) => name);
    return [...entries.slice(0, shown), `and ${names.length} more, optional: ${names.join(", ")}.`].join(
      separator,
    );
  };
  const neededCount = Math.max(1, facts.filter(({ isNeeded }) => isNeeded).length);
  if (neededCount === list.length) return entries.join(separator);
  let shown = neededCount;
  while (shown < list.length - 1 && withRest(shown + 1).length <= maxChars) shown++;
  const least = entries.slice(0, shown).join(separator).length + LEAST_REST_CHARS;
  return withRest(shown).length <= maxChars
    ? withRest(shown)
    : `${withRest(shown)
        .slice(0, Math.max(maxChars, least))
        .replace(/, [\w-]*\.?$/, "")}…`;
}

const typeText = (schema: Schema): string =>
  [...new Set(variantsOf(schema).map((view) => typeOf(view) ?? "any"))].join(" or ");

function choicesText(schema: Schema): string {
  const variants = variantsOf(schema);
  if (!variants.every((view) => view.enum)) return "";
  const values = [
    ...new Set(
      variants
        .flatMap((view) => view.enum ?? [])
        .filter((value) => value !== null)
        .map(textOf),
    ),
  ];
  return values.length === 0
    ? ""
    : asSentence(`One of ${shorten(plainText(values.join(", ")), MOST_ENUM_CHARS)}`);
}
