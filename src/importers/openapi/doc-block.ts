import { type Json, textOf } from "../../core/json.js";
import { joinBody } from "../../syntax/body.js";
import { formatTag } from "../../syntax/tags.js";
import type { NamedArgument } from "./argument.js";
import { type Description, nameOf, type Operation } from "./description.js";
import { FILE } from "./fields.js";
import { descriptionOf } from "./input-schema.js";
import { wordsOfOperation } from "./keys.js";
import type { Success } from "./responses.js";
import { typeOf, variantsOf } from "./schema/merge.js";
import type { Schema } from "./schema/schema.js";
import { asSentence, plainText, sentencesOf, shorten } from "./text.js";

interface Subject {
  key: string;
  description: Description;
  operation: Operation;
  list: NamedArgument[];
  success: Success;
}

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

/** Each line starts with a label or `$n`, and text from the description is one line, so it can forge neither. */
export function docBlockOf(subject: Subject): string {
  const { key, list, success } = subject;
  const pieces = list
    .filter(({ example }) => example !== undefined)
    .map(({ example }) => textOf(example ?? null).replace(/[\r\n]+/g, " "));
  const head = purposeLines(subject);
  const tail = [
    `# EX: ${formatTag(key, joinBody(pieces, list.length))}`,
    `# TESTS: status ${success.status}${success.description ? `: ${asSentence(shorten(sentencesOf(success.description)[0] ?? "", 100))}` : "."}`,
  ];
  const room = MOST_BLOCK_CHARS - [...head, ...tail].join("\n").length - 12;
  return [...head, `# ARGS: ${argsText(list, room)}`, ...tail].join("\n");
}

function purposeLines({ description: { refs, title }, operation }: Subject): string[] {
  const { definition, pathItem } = operation;
  const sentencesIn = (node: Json | undefined): string[] =>
    sentencesOf(plainText(refs.text(node))).map(asSentence);
  const summary = sentencesIn(definition.summary);
  const details = sentencesIn(definition.description);
  const words = wordsOfOperation(operation);
  const opening =
    [summary, details, sentencesIn(pathItem.summary)].find((sentences) => sentences.length > 0) ?? [];
  // A notice may come first, so a sentence that starts with the operation's own verb is the better choice.
  const what =
    opening.slice(0, 5).find((sentence) => sentence.toLowerCase().startsWith(words[0] ?? "")) ??
    opening[0] ??
    words.join(" ").replace(/^./, (letter) => letter.toUpperCase());
  const more = [...new Set([...summary, ...details])].filter((sentence) => sentence !== what);
  const when = [
    definition.deprecated === true ? "Deprecated." : "",
    asSentence(shorten(more.join(" "), 240)),
    `Calls ${plainText(nameOf(operation))}${title && ` (${shorten(title, 60)})`}.`,
  ];
  return [`# WHAT: ${asSentence(shorten(what, 160))}`, `# WHEN_TO_USE: ${when.filter(Boolean).join(" ")}`];
}

function argsText(list: NamedArgument[], room: number): string {
  if (list.length === 0) return "none.";
  const separator = "\n#   ";
  const facts = list.map((argument, index) => ({
    head: `$${index + 1} = ${argument.name} (${typeText(argument.schema)}${argument.required ? "" : ", optional"})`,
    // `$2` in prose would read as the start of another entry.
    prose: descriptionOf(argument).replace(/\$(?=\d)/g, "$ "),
    choices: choicesText(argument.schema),
    isNeeded: argument.required || argument.example !== undefined,
  }));
  let entries: string[] = [];
  for (const [needed, optional] of DETAIL) {
    entries = facts.map(({ head, prose, choices, isNeeded }) => {
      const length = isNeeded ? needed : optional;
      const told =
        length === 0 ? "" : [asSentence(shorten(prose, length)), choices].filter(Boolean).join(" ");
      return told ? `${head} - ${told}` : head;
    });
    if (entries.join(separator).length <= room) return entries.join(separator);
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
  while (shown < list.length - 1 && withRest(shown + 1).length <= room) shown++;
  const least = entries.slice(0, shown).join(separator).length + LEAST_REST_CHARS;
  return withRest(shown).length <= room
    ? withRest(shown)
    : `${withRest(shown)
        .slice(0, Math.max(room, least))
        .replace(/, [\w-]*\.?$/, "")}…`;
}

function typeText(schema: Schema): string {
  if (schema === FILE || schema.anyOf?.includes(FILE)) return "text or {mime_type, base64}";
  if (schema.items === FILE) return "array of text or {mime_type, base64}";
  return [...new Set(variantsOf(schema).map((view) => typeOf(view) ?? "any"))].join(" or ");
}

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
