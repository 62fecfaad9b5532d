import { randomHex } from "../hash.js";
import { ifQuick, OVER_BUDGET, risk } from "../metering/meter.js";
import type { Offload } from "../metering/offload.js";
import { type IgnoredTag, scanTags, type Tag } from "./tags.js";

const OPENER = "[REPLY]";
const CLOSER = "[/REPLY]";

export interface ModelTurn {
  tags: Tag[];
  /** Tags that do not run, in a text with no [REPLY]. They may be calls that were written wrongly. */
  strays: IgnoredTag[];
  reply: string;
}

/** What a model's text asks for: calls, or else nothing more than to give `reply`. */
export function readTurn(written: string, maxTags: number): ModelTurn {
  return readText(withoutThought(written, maxTags), maxTags);
}

/** The same for a server, whose thread a long answer may not hold. */
export async function meteredTurn(written: string, maxTags: number, offload: Offload): Promise<ModelTurn> {
  const quick = ifQuick(() => {
    risk(written.length * 2);
    return readTurn(written, maxTags);
  });
  return quick === OVER_BUDGET ? offload("readTurn", written, maxTags) : quick;
}

/** Many local models think aloud first, and a call that they only consider must not run. */
function withoutThought(text: string, maxTags: number): string {
  if (/^\s*<think>/.test(text)) return text.replace(/^.*?(?:<\/think>|$)/s, "");
  // Some chat templates write the opener themselves. A closer counts only where a tag would run, since cutting
  // at a quoted one would set free the tags that are quoted after it.
  const closer = /<\/think>(?=\r?\n)/.exec(text);
  if (!closer) return text;
  const [thought, rest] = [text.slice(0, closer.index), text.slice(closer.index + closer[0].length)];
  const probe = `P${randomHex(8).toUpperCase()}`;
  const { tags } = readText(`${thought}[${probe}][/${probe}]${rest}`, maxTags);
  return tags.some(({ key }) => key === probe) ? rest : text;
}

function readText(text: string, maxTags: number): ModelTurn {
  const [start, closer] = [text.indexOf(OPENER), text.lastIndexOf(CLOSER)];
  const end = closer > start ? closer : text.length;
  // A reply may quote a result that holds a closer, so only the last one ends it.
  const standIn = randomHex(8);
  const { tags, ignored } = scanTags(
    text.slice(0, end).replaceAll(CLOSER, standIn) + text.slice(end),
    maxTags,
  );
  return {
    tags: tags.map((tag) => ({ ...tag, body: tag.body.replaceAll(standIn, CLOSER) })),
    strays: start === -1 ? ignored : [],
    reply: (start === -1 ? text : text.slice(start + OPENER.length, end)).trim(),
  };
}

/** A character by its number, as JSON, HTML and URLs write it. */
const NUMBERED = /\\u([\da-f]{4})|&(?:amp;)*#x([\da-f]{1,5});|%([0-7][\da-f])|&(?:amp;)*#(\d{1,6});/gi;
/** Escapes of white space and punctuation, whose letters are not part of the text. */
const NAMED = /\\[nrt]|&(?:amp;)*[a-z]{2,8};/gi;
const ELLIPSIS = /…|\.{3}/;

/** What is left of a text however it is spaced, quoted, escaped or cased: its letters, digits and slashes. */
export function normalized(text: string): string {
  return text
    .replace(NUMBERED, (_, json, html, url, decimal) =>
      String.fromCodePoint(decimal ? Number(decimal) : Number.parseInt(json ?? html ?? url, 16)),
    )
    .replace(NAMED, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}/]+/gu, "");
}

/** Whether a `normalized` text holds this tag, or one that it shortens with an ellipsis. */
export function holdsTag(text: string, { key, body }: Pick<Tag, "key" | "body">): boolean {
  let position = 0;
  return `[${key}]${body}[/${key}]`.split(ELLIPSIS).every((part) => {
    const piece = normalized(part);
    const found = text.indexOf(piece, position);
    position = found + piece.length;
    return found !== -1;
  });
}
