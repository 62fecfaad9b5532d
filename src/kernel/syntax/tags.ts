import { CodeRegions, type Cursor, cursorFor } from "./code-regions.js";

export type Tag = {
  key: string;
  body: string;
  /** A second closer follows, so where the body ends is in doubt and the call must be refused. */
  surplusCloser: boolean;
};

export type IgnoredTag = { key: string; reason: string };

const NAME = "[A-Za-z][A-Za-z0-9_]{0,63}";
const MOST_IGNORED = 100;

/** Finds the `[KEY]body[/KEY]` calls in a model's text. It stops after one more than `maxTags`. */
export function scanTags(text: string, maxTags: number): { tags: Tag[]; ignored: IgnoredTag[] } {
  const code = new CodeRegions(text);
  const closers = new Map<string, Cursor>();
  for (const found of text.matchAll(new RegExp(`\\[/(${NAME})\\]`, "g"))) {
    cursorFor(closers, found[1] ?? "").add(found.index);
  }
  const tags: Tag[] = [];
  const ignored: IgnoredTag[] = [];
  const lastTagByKey = new Map<string, Tag>();
  const ignore = (key: string, reason: string): void => {
    if (ignored.length < MOST_IGNORED) ignored.push({ key, reason });
  };
  const ignoreAllIn = (start: number, end: number, place: string): void => {
    for (const found of text.slice(start, end).matchAll(/\[([A-Z][A-Z0-9_]{0,63})\]/g)) {
      ignore(found[1] ?? "", `It is inside ${place}.`);
    }
  };

  const tokens = new RegExp(`\`+|~{3,}|\\[(/?)(${NAME})\\]`, "g");
  for (let token = tokens.exec(text); token && tags.length <= maxTags; token = tokens.exec(text)) {
    const [written, slash, key] = token;
    const after = tokens.lastIndex;
    if (key === undefined) {
      const region = code.openedBy(written, token.index);
      if (region) ignoreAllIn(after, region.end, `a ${region.kind}`);
      tokens.lastIndex = region?.end ?? after;
      continue;
    }
    if (slash) {
      const tag = lastTagByKey.get(key);
      if (tag) tag.surplusCloser = true;
      continue;
    }
    const closer = closers.get(key)?.next(after);
    if (key !== key.toUpperCase()) {
      if (closer !== undefined) ignore(key, "Tags are written in upper case.");
    } else if (key === "REPLY") {
      tokens.lastIndex = closer ?? text.length;
      ignoreAllIn(after, tokens.lastIndex, "[REPLY]");
    } else if (closer === undefined) {
      ignore(key, `It is unclosed: no [/${key}] follows.`);
    } else {
      const tag = { key, body: unescapeClosers(key, text.slice(after, closer)), surplusCloser: false };
      tags.push(tag);
      lastTagByKey.set(key, tag);
      tokens.lastIndex = closer + `[/${key}]`.length;
    }
  }
  return { tags, ignored };
}

// `[\/KEY]` stands for `[/KEY]`, and each further backslash for one fewer, so any text can be written.
const unescapeClosers = (key: string, body: string): string =>
  body.replace(new RegExp(`\\[\\\\(\\\\*/${key}\\])`, "g"), "[$1");

/** The tag that calls `key` with exactly this body. */
export function formatTag(key: string, body: string): string {
  return `[${key}]${body.replace(new RegExp(`\\[(\\\\*/${key}\\])`, "g"), "[\\$1")}[/${key}]`;
}
