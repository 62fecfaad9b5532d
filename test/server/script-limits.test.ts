import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { runScript, startShop } from "../support/scripts.js";
import { startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const MB = 1024 * 1024;
const limits = {
  script_steps: 4_000_000,
  script_memory_bytes: 16 * MB,
  script_calls: 50,
  script_argument_bytes: 10_000,
  script_result_bytes: 10_000,
  // Longer than a timer can be set for.
  script_seconds: 10 ** 9,
};

let server: Awaited<ReturnType<typeof startServer>>;
const cleanUps: (() => unknown)[] = [];
beforeAll(async () => {
  server = await startServer({ limits, cleanUp: (step) => cleanUps.unshift(step) });
});
afterAll(async () => {
  for (const step of cleanUps) await step();
});

const run = (code: string, input?: unknown) => runScript(server, code, input);
const HUGE = "{ length: 2 ** 53 - 1 }";
const DAG = "let a = []; for (let i = 0; i < 60; i++) a = [a, a];";

describe("nothing evades a limit", () => {
  const cases = {
    script_steps: [
      "for (;;) try { for (;;); } finally { continue; }",
      "new Promise(() => { for (;;); }); return 1",
      "const again = () => { Promise.resolve().then(again); }; again()",
      "function f() { try { f(); } finally { f(); } } f()",
      "return { get a() { for (;;); } }",
      "throw { toJSON() { for (;;); } }",
      "for (;;) console.log('again')",
      "/(a+)+b/.test('a'.repeat(99))",
      "(7n ** 300000n).toString()",
      ...["indexOf", "includes", "reverse"].map((name) => `[].${name}.call(${HUGE}, 1)`),
      `[].sort.call(${HUGE})`,
      `[].copyWithin.call(${HUGE}, 0, 1)`,
      "Array(2 ** 32 - 1).flat()",
      "Array(1e9) + ''",
      "'a'.repeat(1e5).indexOf('a'.repeat(5e4) + 'b')",
      "('a' + '\\u0301\\u0316'.repeat(2e4)).normalize()",
      `${DAG} JSON.stringify(a)`,
      `${DAG} return a`,
      // Few steps of the loop, each of which moves much.
      "const a = new Uint8Array(8e6); for (let i = 0; i < 100; i++) a.copyWithin(0, 1); return 1",
      "const a = new Uint8Array(8e6); for (let i = 0; i < 100; i++) a.fill(i); return 1",
    ],
    script_memory_bytes: [
      "'x'.repeat(2 ** 29)",
      "''.padStart(2 ** 29)",
      "try { new ArrayBuffer(2 ** 31 - 1); } catch { return 1; }",
      "new SharedArrayBuffer(2e7)",
      "for (const all = []; ; ) try { all.push(new Uint8Array(1e6)); } catch {}",
    ],
    script_calls: ["for (let i = 0; i < 1e6; i++) try { call('ECHO', 'x'); } catch {}"],
    script_argument_bytes: ["for (const n of [1, 2]) call('ECHO', 'x'.repeat(6000))"],
    script_result_bytes: ["return 'é'.repeat(6000)"],
  };
  for (const [limit, codes] of Object.entries(cases))
    test.each(codes)(`${limit}: %s`, async (code) => {
      expect(await run(code)).toMatchObject({ error: "too_large", limit, maximum: limits[limit], calls: [] });
    });

  test.each([
    "const f = () => f() + 1; f()",
    "eval('('.repeat(2e4))",
    "JSON.parse('['.repeat(2e4))",
    "RegExp('(?:'.repeat(1e5))",
    "let p = {}; for (let i = 0; i < 1e4; i++) p = new Proxy(p, {}); p.x",
  ])("the stack: %s", async (code) => {
    expect(await run(code)).toMatchObject({ error: "invalid", message: expect.stringContaining("stack") });
    expect((await run("return 6 * 7")).result).toBe(42);
  });

  test("a limit gives the line, and the calls already made", async () => {
    expect(await run("await call('ECHO', 'x');\n\n/(a+)+b/.test('a'.repeat(99))")).toMatchObject({
      limit: "script_steps",
      line: 3,
      calls: [{ key: "ECHO", state: "ok" }],
    });
  });

  test("steps add up over a script's waits", async () => {
    const rounds = (count: number) =>
      run(`for (let n = 0; n < ${count}; n++) { for (let i = 0; i < 3e4; i++); await call("ECHO", "x"); }`);
    expect([(await rounds(1)).ok, (await rounds(40)).limit]).toEqual([true, "script_steps"]);
  });

  test("only the start of the log is kept", async () => {
    const { logs } = await run("for (let i = 0; i < 999; i++) console.warn('line', i); throw 1");
    expect([logs[0], logs.at(-1), logs.length < 300]).toEqual(["line 0", "(The rest was not kept.)", true]);
  });
});

test("nothing carries over to the next script, and the host's clock and zone are out of sight", async () => {
  await run("globalThis.left = 1; Array.prototype.left = 2; JSON.stringify = null; return 1");
  const code = `const start = Date.now();
    await call("ECHO", "x");
    return [typeof left, typeof [].left, JSON.stringify(1), Date.now() - start, new Date().getTimezoneOffset()]`;
  expect((await run(code)).result).toEqual(["undefined", "undefined", "1", 0, 0]);
});

test.each([
  ["```js\nreturn 1;\n```", 1],
  ["async function main() { return 2; }", 2],
  ["async () => call('ECHO', 'three')", "three"],
  ["(async () => { return 4; })();", 4],
  ["const five = 5;\nasync function main() { return five; }\nawait main();", 5],
  ["return Promise.all([].concat(call('ECHO', 'x')))", ["x"]],
  ["return tools.ECHO({ text: 'six' })", "six"],
  ["const input = 7; return input // The end.", 7],
  ["console.log('sum', { n: 8 })", { logs: ['sum {"n":8}'] }],
  ["if (!input.wanted) return;", null],
  ["return new Map([['a', new Set([1n])], ['b', [0 / 0].values()]])", { a: [1], b: ["NaN"] }],
  ["JSON.stringify = () => '{'; Promise.prototype.then = null; return [await call('ECHO', 'x')]", ["x"]],
  [
    "const failed = call('NO_SUCH_ROW'); await call('ECHO', 'x'); return failed.catch((e) => e.error)",
    "unknown_key",
  ],
])("%j gives what was meant", async (code, result) => {
  expect(await run(code)).toMatchObject({ ok: true, result });
});

test.each([
  "async function echo() { await call('ECHO', 'x'); }\n(async () => { await echo(); await echo(); })();",
  "function echo(n) { call('ECHO', n); }\n['a', 'b'].forEach(echo)",
  "const echo = () => call('ECHO', 'x'); echo().catch(() => {}); await call('ECHO', 'y')",
  "let n = 0; do { await call('ECHO', 'x'); if (++n === 2) break; } while(input)",
])("no guess changes the two calls that %j makes", async (code) => {
  const { ok, receipt } = await run(code);
  const tree = await server.dispatch({ key: "RECEIPT_TREE", args: [receipt] });
  expect([ok, JSON.stringify(tree.result).match(/"key":"ECHO"/g)?.length]).toEqual([true, 2]);
});

test("localeCompare sorts names as Node does", async () => {
  const names = "Zoe|adam|Émile|emile|Emile|émile|Eve|Adam|van Dam|Vance|item 2|Item 10|Eve|".split("|");
  const { result } = await run("return input.names.sort((a, b) => a.localeCompare(b))", { names });
  expect(result).toEqual(names.sort((a, b) => a.localeCompare(b, "en")));
});

test.each([
  ["\nawait fetch('/items')", "no network", 2],
  ["await new Promise((done) => setTimeout(done, 9))", "no timers", 1],
  ["require('fs')", "no modules", 1],
  ["import fs from 'fs';", "no import", 1],
  ["\n\nconst n: number = 1;", "TypeScript", 3],
  ["const answer = call('ECHO', 'x');\nreturn answer.length", "await", 2],
  ["return { ...call('ECHO', 'x') }", "await", 1],
  ["return [1].map(async (n) => n)", "await", undefined],
  ["const main = async () => 1;", "returned nothing", undefined],
  ["return () => 1", "is a function", undefined],
  ["const a = {}; a.a = a; return a", "holds itself", undefined],
  ["await new Promise(() => {})", "nothing will settle", undefined],
  ["call('ECHO', { text: 12345678901234567891 })", "2^53", 1],
  ["return new Date().toLocaleString('en', { timeZone: 'Asia/Tokyo' })", "no options", 1],
  ["return 1 }, async other() { return 2", "SyntaxError", 1],
  ["return 1 } function other() { return 2", "SyntaxError", 1],
])("%j fails with its cause", async (code, cause, line) => {
  const answer = await run(code);
  expect(`${answer.message} ${answer.fix}`).toContain(cause);
  expect([answer.error, answer.line]).toEqual(["invalid", line]);
});

test("a failed call that nobody awaited fails the script", async () => {
  expect(await run("call('ECHO', 'x');\ncall('NO_SUCH_ROW');\nreturn 1")).toMatchObject({
    error: "unknown_key",
    step: "NO_SUCH_ROW",
    line: 2,
  });
});

test("an integer past 2^53 keeps its digits, into a call and back out of one", async () => {
  const code = `const { id } = await call("SCRIPT_RUN", { code: "return input", input: JSON.parse(input.text) });
    return [typeof id, \`\${id}\`, JSON.stringify({ id })]`;
  const text = '{"id":12345678901234567891}';
  expect((await run(code, { text })).result).toEqual(["bigint", "12345678901234567891", text]);
});

test("a token and its children hold only their share of the slots, and nested scripts wait for none of those", async () => {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const { server, sent } = await startShop({ limits: { scripts_at_once: 2 } }, () => released);
  const [greedy, other] = [await mint(server, "row:ITEMS"), await mint(server, "row:ECHO")];
  const callers = [greedy, await mint(greedy, "row:ITEMS"), greedy];
  const waiting = callers.map((caller) => runScript(caller, "return call('ITEMS', [1])"));
  await expect.poll(sent, { timeout: 30_000 }).toHaveLength(1);

  const code = `if (input.depth === 3) return 1;
    const inner = () => call("SCRIPT_RUN", { code: input.code, input: { ...input, depth: input.depth + 1 } });
    const [left, right] = await Promise.all([inner(), inner()]);
    return left + right;`;
  expect((await runScript(other, code, { code, depth: 0 })).result).toBe(8);
  expect(sent()).toHaveLength(1);
  release();
  expect(await Promise.all(waiting)).toMatchObject(Array(3).fill({ result: [10, 11] }));
});

test("scripts that fill their memory together harm neither the server nor each other", async () => {
  const { server } = await startShop();
  const tokens = await Promise.all([1, 2, 3, 4, 5, 6].map(() => mint(server, "row:ECHO")));
  const filling = "for (const all = []; ; await call('ECHO', 'x')) all.push(new Uint8Array(8e6).fill(1));";
  for (let round = 0; round < 2; round++)
    for (const answer of await Promise.all(tokens.map((token) => runScript(token, filling))))
      expect(answer.limit ?? answer.error).toMatch(/^(?:script_memory_bytes|unavailable)$/);

  const keeping = `const mine = new Uint8Array(1e6 + input.n * 1e5).fill(input.n);
    for (let i = 0; i < 3; i++) await call("ECHO", "x");
    return [mine[0], mine.at(-1)];`;
  const answers = await Promise.all(tokens.map((token, n) => runScript(token, keeping, { n })));
  expect(answers.map(({ result }) => result)).toEqual(tokens.map((_, n) => [n, n]));
});

test("by default, a script can hold and sort megabytes of results", async () => {
  const page = Array.from({ length: 3000 }, (_, id) => ({ id, user: { id }, body: "é text ".repeat(40) }));
  const { server } = await startShop();
  const code = `const pages = [1, 2, 3, 4].flatMap(() => JSON.parse(input.page));
    return [pages.length, pages.sort((a, b) => b.id - a.id)[0].user]`;
  expect((await runScript(server, code, { page: JSON.stringify(page) })).result).toEqual([
    12_000,
    { id: 2999 },
  ]);

  const byName = `const names = Array.from({ length: 20_000 }, (_, n) => "User " + ((n * 7919) % 20_011));
    return names.sort((a, b) => a.localeCompare(b))[2]`;
  expect(await runScript(server, byName)).toMatchObject({ result: "User 10" });
});
