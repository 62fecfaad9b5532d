// Models often send a little more than a function's body. Each of these keeps every line at its number.

export function withoutFence(code: string): string {
  const opening = /^\s*```\w*/.exec(code)?.[0];
  const text = code.trimEnd();
  if (!opening || !text.endsWith("```")) return code;
  return opening.replace(/```\w*/, "") + text.slice(opening.length, -3);
}

const STARTS_AS_FUNCTION = /^(?:\s|\/\/.*\n)*(?:async\b|function\b|\()/;
const ENDS_IN_CALL = /(?<=[;}]\s*)(?:await )?\w+\((?:input)?\)(?:\.catch\(.*\))?;?$/;
const LOOKED_AT = 500;

/** For code that is one function, or one that is called on the spot: a body that gives that function's result. */
export function callingIt(code: string): string | undefined {
  if (!STARTS_AS_FUNCTION.test(code.slice(0, LOOKED_AT))) return undefined;
  const expression = code.trimEnd().replace(/;$/, "");
  return `return ((it) => (typeof it === "function" ? it(input) : it))(\n${expression}\n)`;
}

/** Turns a closing `main();` into `return main();`. */
export function returningLastCall(code: string): string {
  const text = code.trimEnd();
  const call = ENDS_IN_CALL.exec(text.slice(-LOOKED_AT))?.[0];
  return call ? `${text.slice(0, -call.length)}return ${call}` : code;
}
