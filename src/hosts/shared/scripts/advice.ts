const ADVICE: [message: RegExp, fix: string][] = [
  [
    /\b(?:fetch|XMLHttpRequest|WebSocket|axios) is not defined/,
    'A script has no network. Use await call("KEY", args) with a row that makes the request.',
  ],
  [
    /\b(?:set|clear)(?:Timeout|Interval|Immediate) is not defined/,
    "A script has no timers. Leave out the wait: await each call in turn to space them.",
  ],
  [
    /\b(?:require|process|module|exports|Deno) is not defined|could not load module/,
    'A script has no modules, files or environment. Use plain JavaScript, `input` and call("KEY", args).',
  ],
  [
    /\b(?:Buffer|TextEncoder|TextDecoder) is not defined/,
    "Use atob and btoa for base64, and decodeURIComponent(escape(bytes)) for UTF-8.",
  ],
  [
    /\bURL(?:SearchParams)? is not defined/,
    "Use a regular expression, with encodeURIComponent and decodeURIComponent.",
  ],
  [/\bstructuredClone is not defined/, "Use JSON.parse(JSON.stringify(value))."],
  [
    /\b(?:Intl|crypto) is not defined|takes no options/,
    "A script has the JavaScript language alone. Do without it, or call a row.",
  ],
  [/\b[A-Z][A-Z\d]*_[A-Z\d_]+ is not defined/, 'Call a row by its key in quotes: await call("KEY", args).'],
  [
    /circular reference/,
    "A value holds itself, so it cannot be written as JSON. Pick the fields that you need.",
  ],
  [/BigInt|bigint/, "Integers past 2^53 are BigInts. Compare them with < or ===, or use String(id)."],
  [/call stack size|stack overflow/, "Use a loop instead of deep recursion or nesting."],
];

/** The next step after an error that models often make. */
export const adviceOn = (message: string): string | undefined =>
  ADVICE.find(([pattern]) => pattern.test(message))?.[1];

export function adviceOnSyntax(code: string): string {
  if (/^(?:import|export) /m.test(code))
    return "A script is the body of an async function, with no import or export. Use `call`, and `return` the result.";
  return "Write the body of an async function, in plain JavaScript with no TypeScript types.";
}
