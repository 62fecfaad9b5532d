import { randomHex } from "../../core/hash.js";
import { scanTags, type Tag } from "../tags.js";

const OPENER = "[REPLY]";
const CLOSER = "[/REPLY]";

/** What a model's text asks for: calls, or else nothing more than to give `reply`. */
export function readTurn(written: string, maxTags: number): { tags: Tag[]; reply: string } {
  // Many local models think aloud first, and a call that they only consider must not run.
  const text = written.replace(/^\s*<think>.*?(?:<\/think>|$)/s, "");
  const [start, closer] = [text.indexOf(OPENER), text.lastIndexOf(CLOSER)];
  const end = closer > start ? closer : text.length;
  // A reply may quote a result that holds a closer, so only the last one ends it.
  const standIn = randomHex(8);
  const { tags } = scanTags(text.slice(0, end).replaceAll(CLOSER, standIn) + text.slice(end), maxTags);
  return {
    tags: tags.map((tag) => ({ ...tag, body: tag.body.replaceAll(standIn, CLOSER) })),
    reply: (start === -1 ? text : text.slice(start + OPENER.length, end)).trim(),
  };
}
