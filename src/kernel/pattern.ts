import { risk, spend } from "./metering/meter.js";

const COMPILING_STEPS = 20;
/** What a compiled pattern may keep to match faster. The library's default is 8 MB for each. */
const CACHE_BYTES = 32 * 1024;
/** Stands for that memory, so that one job cannot fill thousands of such caches. */
const CACHE_STEPS = 5000;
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

export type Matches = (text: string) => boolean;

/** Loads the linear-time engine. Its compiler throws for a pattern that is malformed, or needs backtracking. */
export const patternCompiler = async () => compilerOn(await import("re2js"));

export function compilerOn({
  RE2JS,
  RE2Set,
}: typeof import("re2js")): (pattern: string, flags?: string) => Matches {
  return (pattern, flags = "") => {
    // Only a set takes a bound on its memory.
    const set = new RE2Set(RE2Set.UNANCHORED, 0, CACHE_BYTES);
    set.add(`${flags && `(?${flags})`}${RE2JS.translateRegExp(pattern)}`);
    set.compile();
    return (text) => set.match(text).length > 0;
  };
}

/** A metered test for a pattern, which is compiled on first use. Without a compiled form, every text passes. */
export function patternTest(pattern: string, compile: () => Matches | undefined): Matches {
  spend(pattern.length);
  const size = sizeOfPattern(pattern);
  let compiled: { matches?: Matches } | undefined;
  return (text) => {
    spend(2);
    risk((text.length * size) / 4 + (compiled ? 0 : CACHE_STEPS + size * COMPILING_STEPS));
    compiled ??= { matches: compile() };
    return compiled.matches?.(text) ?? true;
  };
}
