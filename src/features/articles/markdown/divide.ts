import type { Piece } from "../../../kernel/host/markdown.js";
import { EMPTY_COMMENT, lineEnd } from "./lines.js";
import { outline } from "./outline.js";
import { tiesOf } from "./ties.js";

/** Only chooses offsets and slices the text between them, so no byte can be lost. */
export function divide(text: string): Piece[] {
  const units = outline(text);
  if (units.length === 0) return text === "" ? [] : [{ content: text, separator_after: "" }];
  const ties = tiesOf(units);
  const spans: { start: number; end: number }[] = [];
  for (const [index, { start, end, source }] of units.entries()) {
    const last = spans.at(-1);
    if (last && ties[index]) last.end = end;
    else if (!last) spans.push({ start: 0, end });
    else if (source !== EMPTY_COMMENT || index === units.length - 1) spans.push({ start, end });
  }
  return spans.map(({ start, end }, index) => {
    const whole = text.slice(start, spans[index + 1]?.start);
    const length = lineEnd(whole, end - start);
    return { content: whole.slice(0, length), separator_after: whole.slice(length) };
  });
}
