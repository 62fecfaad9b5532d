const isLineEnd = (character: string | undefined): boolean => character === "\n" || character === "\r";

export const isSpace = (character: string | undefined): boolean =>
  character === " " || character === "\t" || isLineEnd(character);

export function lineStart(text: string, offset: number): number {
  let start = offset;
  while (start > 0 && !isLineEnd(text[start - 1])) start--;
  return start;
}

export function lineEnd(text: string, offset: number): number {
  let end = Math.min(offset, text.length);
  while (end < text.length && !isLineEnd(text[end])) end++;
  return end;
}

/** The offset just after the last character before `offset` that is not white space. */
export function beforeSpace(text: string, offset: number): number {
  let end = offset;
  while (isSpace(text[end - 1])) end--;
  return end;
}

export const withoutTrailingLines = (text: string): string =>
  text.slice(0, lineEnd(text, beforeSpace(text, text.length)));

export const countLineEnds = (text: string): number => text.match(/\r\n?|\n/g)?.length ?? 0;

export const lineEndOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

/** CommonMark's way to end a list or indented code where a blank line would not. */
export const EMPTY_COMMENT = "<!-- -->";
