import type { Json } from "../../../kernel/json.js";
import { writeDocBlock } from "../doc-block.js";
import type { Schema } from "../schema/schema.js";
import { asSentence, plainText, sentencesOf, shorten } from "../text.js";
import type { NamedArgument } from "./argument.js";
import { type Description, nameOf, type Operation } from "./description.js";
import { FILE } from "./fields.js";
import { descriptionOf } from "./input-schema.js";
import { wordsOfOperation } from "./keys.js";
import type { Success } from "./responses.js";

interface Subject {
  key: string;
  description: Description;
  operation: Operation;
  list: NamedArgument[];
  success: Success;
}

export function docBlockOf(subject: Subject): string {
  const { key, list, success } = subject;
  return writeDocBlock({
    key,
    ...purposeOf(subject),
    list: list.map((argument) => ({
      ...argument,
      prose: descriptionOf(argument),
      type: fileType(argument.schema),
    })),
    tests: `status ${success.status}${success.description ? `: ${asSentence(shorten(sentencesOf(success.description)[0] ?? "", 100))}` : "."}`,
  });
}

function purposeOf({ description: { refs, title }, operation }: Subject): { what: string; when: string } {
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
  return { what, when: when.filter(Boolean).join(" ") };
}

function fileType(schema: Schema): string | undefined {
  if (schema === FILE || schema.anyOf?.[0] === FILE) return "text or {mime_type, base64}";
  return schema.items === FILE ? "array of text or {mime_type, base64}" : undefined;
}
