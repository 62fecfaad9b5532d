import type { RE2JS } from "re2js";
import { risk, spend } from "./metering/meter.js";

const COMPILING_STEPS = 20;
/** An escape, a class, a counted repeat or any other character. */
const TOKEN = /\\.|\[(?:\\.|[^\]\\])*\]?|\{(\d{1,4})(?:,(\d{0,4}))?\}|./gs;

/** About how many instructions a pattern compiles to: a counted repeat is written out in full. */
export function sizeOfPattern(pattern: string): number {
  const groupStarts: number[] = [];
  let [size, lastSize] = [0, 0];
  for (const [token, least, most] of pattern.matchAll(TOKEN)) {
    if (least) size += lastSize * Math.max(0, Number(most || least) - 1);
    else if (token === "(") groupStarts.push(size);
    else if (token === ")") lastSize = size - (groupStarts.pop() ?? 0);
    else [size, lastSize] = [size + 1, 1];
  }
  return size;
}

/** A metered test for a pattern, which is compiled on first use. Without a compiled form, every text passes. */
export function patternTest(pattern: string, compile: () => RE2JS | undefined): (text: string) => boolean {
  spend(pattern.length);
  const size = sizeOfPattern(pattern);
  let compiled: { expression?: RE2JS } | undefined;
  return (text) => {
    spend(2);
    risk((text.length * size) / 4 + (compiled ? 0 : size * COMPILING_STEPS));
    compiled ??= { expression: compile() };
    return compiled.expression?.test(text) ?? true;
  };
}
