export type Message = "call" | "callWithHeaders" | "log" | "returned" | "threw";

/**
 * Sets up what a script sees. Its text is run inside QuickJS, so it can use nothing from outside itself.
 * A script that tampers with what this relies on spoils only its own run: the host keeps every count and limit.
 */
export function setUpGuest(send: (message: Message, ...texts: string[]) => void) {
  type Parse = (
    text: string,
    revive?: (key: string, value: unknown, at: { source: string }) => unknown,
  ) => unknown;
  type Waiting = { resolve(value: unknown): void; reject(error: unknown): void };
  const { stringify, rawJSON } = JSON as JSON & { rawJSON(text: string): object };
  const parse = JSON.parse as Parse;
  const { assign, create, defineProperty, setPrototypeOf } = Object;
  const { Iterator } = globalThis as unknown as { Iterator: new () => Iterable<unknown> };
  const waiting: Record<number, Waiting> = create(null);
  const failedCalls = new WeakMap<object, number>();
  const unhandled = new Map<unknown, unknown>();
  let [asked, answered] = [0, 0];
  let outcome: { value: unknown } | undefined;

  const define = (object: object, name: PropertyKey, value: unknown) =>
    defineProperty(object, name, { value, writable: true, configurable: true });
  const refuse = (message: string): never => {
    throw new TypeError(message);
  };
  const notAwaited = () =>
    refuse(
      "A promise was used as its value. Put `await` before it: (await call(…)).name, or await Promise.all(list).",
    );

  // Integers past 2^53 are BigInts, so that an id keeps its digits.
  const isRounded = (value: unknown) => Number.isInteger(value) && !Number.isSafeInteger(value);
  const parseExactly = (text: string) =>
    parse(text, (_key, value, at) =>
      isRounded(value) && /^-?\d+$/.test(at.source) ? BigInt(at.source) : value,
    );
  define(JSON, "parse", ((text, revive) =>
    revive || !/\d{16}/.test(text) ? parse(text, revive) : parseExactly(text)) satisfies Parse);
  define(BigInt.prototype, "toJSON", function (this: bigint) {
    return rawJSON(`${this}`);
  });

  /** What JSON would write as `{}` or `null` is written as what it holds, or refused. */
  function plain(key: string, value: unknown): unknown {
    if (typeof value === "number") return Number.isFinite(value) ? value : `${value}`;
    if (typeof value === "function")
      refuse(
        `${key ? `"${key}"` : "The value"} is a function, which is not data. Call it, and use what it gives.`,
      );
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    if (value instanceof Map)
      return [...value.keys()].some((name) => typeof name === "object" && name)
        ? [...value]
        : Object.fromEntries(value);
    if (value instanceof Set || value instanceof Iterator) return [...value];
    if (ArrayBuffer.isView(value)) return [...(value as Uint8Array)];
    if (value instanceof ArrayBuffer) return [...new Uint8Array(value)];
    if (value instanceof Error) return { ...value, message: value.message };
    return value instanceof RegExp ? `${value}` : value;
  }

  function plainArgument(key: string, value: unknown): unknown {
    if (typeof value !== "number") return plain(key, value);
    if (!Number.isFinite(value)) refuse(`The argument "${key}" is ${value}. Check how it was computed.`);
    if (isRounded(value) && Math.abs(value) < 1e21)
      refuse(
        `The argument "${key}" is past 2^53, where numbers lose digits. Use a BigInt (123n) or a string.`,
      );
    return value;
  }

  function shown(value: unknown): string {
    if (typeof value === "string" || value instanceof Error) return `${value}`;
    try {
      return stringify(value, plain) ?? String(value);
    } catch {
      return Object.prototype.toString.call(value);
    }
  }

  function call(key: unknown, args?: unknown, options?: { headers?: boolean }): Promise<unknown> {
    if (typeof key !== "string")
      refuse('call takes a key and then its arguments: call("KEY", { name: value }).');
    const text = stringify(args, plainArgument) ?? "";
    send(options?.headers ? "callWithHeaders" : "call", key as string, text);
    const promise = new Promise((resolve, reject) => {
      waiting[asked++] = { resolve, reject };
    });
    // For `{ ...promise }` and `Object.entries(promise)`.
    return defineProperty(promise, "(a promise: await it)", { enumerable: true, get: notAwaited });
  }

  // `list.concat(promise)` reads this.
  define(Promise.prototype, Symbol.isConcatSpreadable, undefined);
  // Reading what a promise does not have would give `undefined`, and so a wrong result.
  setPrototypeOf(Promise.prototype, new Proxy({}, { get: notAwaited }));

  const log = (...values: unknown[]) => send("log", values.map(shown).join(" "));
  const rows = new Proxy(
    {},
    { get: (_, key) => (args: unknown, options?: object) => call(key, args, options) },
  );
  assign(globalThis, {
    call,
    tools: rows,
    console: { log, info: log, warn: log, error: log, debug: log, table: log, dir: log },
  });
  // QuickJS has no locales or time zones, and would ignore these options.
  const localized: [object, string][] = [
    [Date.prototype, "toLocaleString"],
    [Date.prototype, "toLocaleDateString"],
    [Date.prototype, "toLocaleTimeString"],
    [Number.prototype, "toLocaleString"],
  ];
  for (const [prototype, name] of localized) {
    const method = Reflect.get(prototype, name) as () => string;
    define(prototype, name, function (this: unknown, _locale: unknown, options: unknown) {
      if (options) refuse(`${name} takes no options here.`);
      return method.call(this);
    });
  }

  // QuickJS's own goes by code points, which puts "Z" before "a". A sort asks for each text many times.
  const lettersOf = new Map<string, string>();
  function letters(text: string): string {
    const bare = text
      .normalize("NFD")
      .replace(/[\u0300-\u036f]/g, "")
      .toLowerCase();
    lettersOf.set(text, bare);
    return bare;
  }
  const order = (a: string, b: string) => (a < b ? -1 : a > b ? 1 : 0);
  function compare(this: string, other: string, _locale: unknown, options: unknown): number {
    if (options) refuse("localeCompare takes no options here.");
    const left = lettersOf.get(this) ?? letters(`${this}`);
    const right = lettersOf.get(other) ?? letters(`${other}`);
    if (left !== right) return left < right ? -1 : 1;
    if (this === other) return 0;
    // Then accents decide, and then lower case comes first.
    const [a, b] = [`${this}`.normalize("NFD"), `${other}`.normalize("NFD")];
    return order(a.toLowerCase(), b.toLowerCase()) || order(b, a);
  }
  define(String.prototype, "localeCompare", compare);

  // These would let a script hide its lines.
  for (const name of ["prepareStackTrace", "stackTraceLimit"]) define(Error, name, undefined);

  function fail(error: unknown): void {
    const trace = error instanceof Error ? `${error.stack}` : "";
    send("threw", shown(error), trace, `${failedCalls.get(error as object) ?? ""}`);
  }

  function next(): Waiting {
    const oldest = waiting[answered] as Waiting;
    delete waiting[answered++];
    return oldest;
  }

  /** Text with long integers comes as a string, to be parsed here. */
  const received = (json: unknown, isText: boolean) => (isText ? parseExactly(json as string) : json);

  return {
    async start(body: () => Promise<unknown>, seed: number, input: unknown, isText: boolean) {
      let state = seed;
      const bits = () => {
        state = (state + 0x9e3779b9) | 0;
        let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
        mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
        return (mixed ^ (mixed >>> 15)) >>> 0;
      };
      Math.random = () => (bits() * 2 ** 21 + (bits() >>> 11)) / 2 ** 53;
      assign(globalThis, { input: received(input, isText) });
      try {
        outcome = { value: await body() };
      } catch (error) {
        fail(error);
      }
    },
    resolve: (value: unknown, isText: boolean) => next().resolve(received(value, isText)),
    reject(failure: unknown, isText: boolean) {
      const error = assign(new Error(), received(failure, isText));
      failedCalls.set(error, answered);
      next().reject(error);
    },
    rejected: (promise: unknown, reason: unknown) => void unhandled.set(promise, reason),
    handled: (promise: unknown) => void unhandled.delete(promise),
    /** Nothing is left to run, and every call has its answer. */
    finish() {
      for (const reason of unhandled.values()) return fail(reason);
      try {
        if (outcome) send("returned", stringify(outcome.value, plain) ?? "");
      } catch (error) {
        fail(error);
      }
    },
  };
}
