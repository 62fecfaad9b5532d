/** Two neighbours fit in one of a Worker's values, so a search can look across their seam. */
export const PART_CHARACTERS = 256 * 1024;

/** No part ends inside a character. */
export function* partsOf(text: string): Iterable<{ part: number; text: string }> {
  for (let start = 0, part = 0; start < text.length; part++) {
    const last = start + PART_CHARACTERS - 1;
    const end = last + ((text.codePointAt(last) ?? 0) > 0xffff ? 2 : 1);
    yield { part, text: text.slice(start, end) };
    start = end;
  }
}
