// Models often send a little more than a function's body. Each of these keeps every line at its number.

export function withoutFence(code: string): string {
  const opening = /^\s*```\w*/.exec(code)?.[0];
  const text = code.trimEnd();
  if (!opening || !text.endsWith("```")) return code;
  return opening.replace(/```\w*/, "") + text.slice(opening.length, -3);
}

const STARTS_AS_FUNCTION = /^(?:\s|\/\/.*\n)*(?:((?:async\s+)?function\b\s*[\w$]*)|async\b|\()/;
const ENDS_IN_CALL = /(?<=[;}]\s*)((?:await )?\w+\((?:input)?\)(?:\.catch\(.*\))?);?$/;
const LOOKED_AT = 500;

/** The patterns only suggest a guess. The parser decides, so that a guess never changes what runs. */
type IsBody = (code: string) => boolean;

/** For code that is one function, or one that is called on the spot: a body that gives that function's result. */
export function callingIt(code: string, isBody: IsBody): string | undefined {
  const [start, declaration] = STARTS_AS_FUNCTION.exec(code.slice(0, LOOKED_AT)) ?? [];
  if (!start) return undefined;
  const expression = code.trimEnd().replace(/;$/, "");
  // As an expression, a declaration would swallow a next line that starts with `(` or `[`. A method cannot.
  if (declaration && !isBody(`({ async method${expression.slice(start.length)}\n})`)) return undefined;
  const body = `return ((it) => (typeof it === "function" ? it(input) : it))(\n${expression}\n)`;
  return isBody(body) ? body : undefined;
}

/** Turns a closing `main();` into `return (main())`. The brackets hold one expression, so no statement is cut off. */
export function returningLastCall(code: string, isBody: IsBody): string {
  const text = code.trimEnd();
  const [ending, call] = ENDS_IN_CALL.exec(text.slice(-LOOKED_AT)) ?? [];
  const body = ending && `${text.slice(0, -ending.length)}return (${call})`;
  return body && isBody(body) ? body : code;
}
