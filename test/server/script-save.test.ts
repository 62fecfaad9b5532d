import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { atTerminal, envOf, runCli } from "../support/cli.js";
import { block, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { onWorkerd } from "../support/workerd/running.js";

let orders = [];
let count = 0;
let [server, upstream] = [{}, {}];
const cleanUps = [];

beforeAll(async () => {
  const cleanUp = (step) => cleanUps.unshift(step);
  server = await startServer({ cleanUp });
  upstream = await startUpstream(() => orders, cleanUp);
  for (const [key, method, ontology] of [
    ["SHOP_LIST", "GET", "orders"],
    ["SHOP_PAY", "POST", "payments"],
    ["SHOP_CANCEL", "DELETE", "orders"],
  ])
    await server.putRow({
      key,
      type: "http",
      target: `${method} ${upstream.url}/`,
      provider: "shop",
      ontology,
      content: block({}),
    });
});
afterAll(async () => {
  for (const step of cleanUps) await step();
});

const script = (code, input, client = server) =>
  client.dispatch({ key: "SCRIPT_RUN", args: { code, input } });
const save = (receipt, fields, client = server) =>
  client.request("POST", `/api/receipts/${receipt}/save`, {
    key: `SAVED_${++count}`,
    what: "Do it.",
    ...fields,
  });
const tested = (key, force = false) => server.result("DIR_TEST", { key, force });
const writes = () => upstream.requests.filter(({ method }) => method !== "GET").length;

async function saved(code, input, client) {
  const ran = await script(code, input, client);
  expect(ran, ran.http.text).toMatchObject({ ok: true });
  const answer = await save(ran.receipt);
  expect(answer, answer.http.text).toMatchObject({ ok: true, saved: true });
  return { ...answer, key: answer.row.key, result: ran.result };
}

test("a token's script becomes a row whose test holds as data changes, and fails when the shape does", async () => {
  orders = [
    { status: "open", sum: 30, note: "Gift" },
    { status: "paid", sum: 5 },
  ];
  const agent = await mint(server, "provider:shop", { name: "reporter" });
  const code = `const all = (await call("SHOP_LIST")).filter(({ sum }) => sum >= input.least);
const counts = {};
for (const order of all) counts[order.status] = (counts[order.status] || 0) + 1;
return { ...counts, total: all.reduce((sum, order) => sum + order.sum, 0), notes: all.map((o) => o.note), last: all[all.length - 1].note };`;
  const { key, row, ...answer } = await saved(code, { least: 10 }, agent);
  expect(answer).toMatchObject({
    actor: agent.id,
    actor_name: "reporter",
    warnings: [expect.stringMatching(/^EX holds this run/)],
  });
  expect(answer.called).toMatchObject([{ key: "SHOP_LIST", effect: "read", calls: 1 }]);
  expect(await server.get(`/api/directory/${key}`)).toMatchObject({
    ...row,
    type: "fn",
    target: "script",
    effect: "read",
    provider: "shop",
    ontology: "orders",
    timeout_ms: 300_000,
    test_state: "untested",
    input_schema: { properties: { least: { type: "number" } }, required: ["least"] },
  });
  expect(await tested(key)).toMatchObject({ test_state: "green" });
  orders = [{ status: "lost", sum: 12.5 }];
  expect(await tested(key)).toMatchObject({ test_state: "green" });
  expect(await agent.result(key, "0.5")).toEqual({ lost: 1, total: 12.5, notes: [null] });
  orders = [{ status: "lost", sum: "12.50" }];
  expect(await tested(key)).toMatchObject({
    test_state: "red",
    failures: [expect.stringContaining("total")],
  });
});

test("the row holds the very code, whatever is in it", async () => {
  const code = `\n\n  class Purse {\r\n#coins = \`$1 $NAME $$ \${input.a}  \r\r\n# TESTS: x\`;\r
get() { return this.#coins; } }\nreturn new Purse().get(); \t\n\n`;
  const { key, row, result } = await saved(code, { a: "b" });
  expect(row.content).toBe(`${parseDocBlock(row.content).text}\n\n${code}`);
  expect(await server.result(key, "b")).toBe(result);
  expect(result).toContain("$1 $NAME $$ b");
});

test("EX gives the script the very input that it had", async () => {
  const awkward = [
    "|",
    "\\",
    "\\|",
    "\n",
    "\r\n",
    "  ",
    '"',
    "`",
    "[/EXACT]",
    "[\\/EXACT]",
    "\n# TESTS: expect `false`",
    "$2 = x",
    "null",
    "7",
    "\0",
    "\ud800",
    "\u2028",
  ];
  const text = fc.array(fc.constantFrom(...awkward, "a"), { maxLength: 4 }).map((parts) => parts.join(""));
  const inputs = fc.dictionary(
    fc.constantFrom("a", "per-page", "_id", "constructor", "optional", "Z9"),
    fc.oneof({ arbitrary: text, weight: 3 }, fc.jsonValue({ maxDepth: 2 }), fc.array(text)),
  );
  const fixed = [{}, { a: "" }, { a: null }, { a: null, b: "" }, { a: '"x"' }, { a: 2n ** 70n }];
  for (const input of [...fixed, ...fc.sample(inputs, { numRuns: 25, seed: 23 })]) {
    const ran = await script("return [input]", input);
    const { row } = await save(ran.receipt, { key: "EXACT" });
    const { test_receipt, ...outcome } = await tested("EXACT");
    expect(outcome, row.content).toMatchObject({ test_state: "green" });
    const recorded = async (id) => (await server.get(`/api/receipts/${id}`)).args;
    expect(await recorded(test_receipt), row.content).toEqual((await recorded(ran.receipt)).input);
    await server.result("DIR_DELETE", { key: "EXACT", expected_hash: row.hash });
  }
});

test.each([
  "[]",
  "[{}, {}]",
  "0",
  "false",
  "'a'",
  "({})",
  "1e20",
  "({ null: 1, contains: [], big: 1e20, no: null })",
])("a script that returns %s gets a test that passes, and that can fail", async (value) => {
  const { key, row } = await saved(`return ${value}`);
  expect(await tested(key)).toMatchObject({ test_state: "green" });
  const content = row.content.replace(/return .*$/, value === "'a'" ? "return 1" : "return 'b'");
  await server.result("DIR_PATCH", { key, expected_hash: row.hash, content });
  expect(await tested(key)).toMatchObject({ test_state: "red" });
});

test("the effect is the strongest of its calls', and saving runs nothing", async () => {
  const before = writes();
  const { key, row } = await saved('await call("SHOP_LIST"); await call("SHOP_PAY"); return "paid"');
  expect(row).toMatchObject({ effect: "write", provider: "shop", ontology: "general" });
  expect(writes()).toBe(before + 1);
  expect(await tested(key, true)).toMatchObject({ test_state: "green" });
  const mixed = await saved('await call("SHOP_CANCEL"); return call("ECHO", ["gone"])');
  expect(mixed.row).toMatchObject({ effect: "destructive", provider: "local" });
  const nested = await saved(`return call("SCRIPT_RUN", { code: 'return call("SHOP_LIST")' })`);
  expect([nested.row.effect, nested.called]).toMatchObject(["read", [{ key: "SHOP_LIST" }]]);
  const wrapped = await saved('return call("DISPATCH", { key: "ECHO", args: ["hi"] })');
  expect(await tested(wrapped.key)).toMatchObject({ test_state: "green" });
  const { key: picker } = await saved('return call("DISPATCH", { key: input.row })', { row: "SHOP_LIST" });
  expect(await server.dispatch({ key: picker, body: "SHOP_PAY" })).toMatchObject({ error: "scope_mismatch" });
});

test("what a narrow token was denied is pointed out, and stays denied if it only read", async () => {
  const reader = await mint(server, "read");
  const before = writes();
  const { key, row, warnings } = await saved(
    'await call("SHOP_CANCEL").catch(() => {}); return "fine"',
    {},
    reader,
  );
  expect([row.effect, warnings]).toEqual(["read", [expect.stringMatching(/SHOP_CANCEL.*denied/)]]);
  expect(await server.result(key, {})).toBe("fine");
  expect(writes()).toBe(before);
});

test("a key that is no row frees nothing, and a row on a path not taken is pointed out", async () => {
  const reader = await mint(server, "read");
  const rarely = 'if (input.really) await call("shop_cancel"); return "fine"';
  const read = await saved(`await call("NO_SUCH_ROW").catch(() => {}); ${rarely}`, {}, reader);
  expect([read.row.effect, read.called]).toEqual(["read", []]);
  expect(read.warnings).toEqual([expect.stringMatching(/SHOP_CANCEL \(destructive\).*will be refused/)]);
  expect((await saved(`await call("SHOP_PAY"); ${rarely}`)).row.effect).toBe("destructive");
});

test("calls made before a pause for approval count too", async () => {
  const agent = await mint(server, "provider:shop", { approve: "write" });
  const code = 'await call("SHOP_PAY"); await call("SHOP_LIST"); return "paid"';
  const held = await script(code, {}, agent);
  expect((await server.get(`/api/receipts/${held.receipt}`)).about).toMatchObject({ by_script: true });
  expect(await save(held.script_receipt)).toMatchObject({ error: "invalid" });
  await server.result("RECEIPT_APPROVE", { id: held.receipt });
  const { row, called } = await saved(code, {}, agent);
  expect([row.effect, called.map(({ key }) => key)]).toEqual(["write", ["SHOP_PAY", "SHOP_LIST"]]);

  const failures = async () => [
    (await server.result("AUDIT_STATS", ["hour"])).failures,
    (await server.result("RECEIPT_LIST", { counted: "failures" })).total,
  ];
  const before = await failures();
  const { receipt, script_receipt } = await agent.dispatch({ key: row.key });
  expect(await failures()).toEqual(before);
  const { receipts } = await server.result("RECEIPT_LIST", { key: row.key });
  expect(receipts).toMatchObject([
    { id: script_receipt, state: "failed", error: "approval_required", paused: true },
  ]);
  await server.result("RECEIPT_APPROVE", { id: receipt });
  const wentOn = await server.get(`/api/receipts/${(await agent.dispatch({ key: row.key })).receipt}`);
  expect([wentOn.paused, wentOn.linked_states]).toEqual([undefined, { [script_receipt]: "paused" }]);
});

describe("the command line", () => {
  const grammar = (words, options) =>
    runCli(words, {
      env: { GRAMMAR_DATA: temporaryFolder(), GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey },
      ...options,
    });

  test("runs a file or a pipe, and shows where a script failed and what it had done", async () => {
    const file = join(temporaryFolder(), "twice.js");
    writeFileSync(
      file,
      Buffer.from(
        '\ufeffconst word = await call("ECHO", [input.word]);\r\nreturn [word, "é"];\r\n',
        "utf16le",
      ),
    );
    expect(await grammar(["script", "run", file, "--input", '{"word": "a|b"}'])).toMatchObject({
      code: 0,
      json: ["a|b", "é"],
    });

    const input = 'await call("ECHO", ["a"]);\rconsole.log("half");\rnull.length; // \x1b[2J\rreturn 1;';
    const { code, stdout, stderr } = await grammar(["script", "run"], { input });
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(
      /half[\s\S]*ECHO +ok +inv_[\s\S]*> 3 \| null\.length; \/\/ \\u\{1b\}\[2J\n {2}4 \| return 1;/,
    );
    const [, receipt] = /receipt: (inv_\w+)/.exec(stderr);
    expect((await grammar(["receipt", receipt])).stdout).toContain(
      '  2 | console.log("half");\n> 3 | null.length',
    );
    expect((await grammar(["script", "run", "-", "--json"], { input })).json).toMatchObject({
      line: 3,
      calls: [{ key: "ECHO" }],
    });

    for (const [words, problem] of [
      [["--input", "[1]"], "--input is not a JSON object"],
      [["missing.js"], "JavaScript file"],
      [[], "Standard input is empty"],
    ])
      expect(await grammar(["script", "run", ...words])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(problem),
      });
  });

  test("shows the whole script, its author and its calls, and saves only once a person agrees", async () => {
    const agent = await mint(server, "read", { name: "night-agent" });
    const { receipt } = await script('// tidy\u3164\rawait call("SHOP_LIST");\nreturn "done"', {}, agent);
    const words = ["script", "save", receipt, "tidy", "--what", "Tidy up."];
    const review =
      /\/\/ tidy\\u\{3164\}\\u\{d\}\n {4}\| await call\("SHOP_LIST"\);[\s\S]*night-agent[\s\S]*SHOP_LIST \(read, 1 call\)/;
    const exists = async () => (await server.get("/api/directory/TIDY")).ok;
    expect((await grammar([...words, "--dry-run"])).stdout).toMatch(review);
    expect(await exists()).toBe(false);

    // On workerd, a command has no data folder in which to find the key.
    const env = onWorkerd
      ? { GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey }
      : envOf(server.storage);
    if (!onWorkerd) expect((await runCli(words, { env })).stderr).toContain("Only the owner, in person");
    async function answer(typed) {
      const { code, shown } = await atTerminal(server, words, typed, env);
      expect(shown.slice(0, shown.indexOf("[y/N]"))).toMatch(review);
      return [code, await exists()];
    }
    expect(await answer("\n")).toEqual([1, false]);
    expect(await answer("y\n")).toEqual([0, true]);
  });
});

// It prunes, so it comes last.
test("what cannot be saved is refused with its cause, and no row is written", async () => {
  const idOf = async (...given) => (await script(...given)).receipt;
  const good = await idOf("return 1");
  const agent = await mint(server, "act row:SCRIPT_SAVE row:DIR_PUT");
  const total = async () => (await server.get("/api/directory?brief=1")).total;
  const before = await total();
  const many = Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`n${index}`, 1]));
  for (const [receipt, fields, cause, client] of [
    [await idOf("return 1", {}, agent), {}, /Only the owner/, agent],
    ["inv_none", {}, /no receipt/],
    [await idOf("throw 1"), {}, /state failed/],
    [await idOf(`return "${"x".repeat(200_000)}".length`), {}, /content/],
    [(await server.dispatch({ key: "SCRIPT_RUN", args: ["return 1"], shape: true })).receipt, {}, /preview/],
    [(await server.dispatch({ key: "ECHO", body: "a" })).receipt, {}, /call of ECHO/],
    [await idOf(`return "${agent.token}".length`), {}, /secret/],
    [await idOf("return 1", { "two words": 1 }), {}, /"two words"/],
    [await idOf("return 1", JSON.parse('{"__proto__": 1}')), {}, /__proto__/],
    [await idOf("return 1", many), {}, /101 members/],
    [await idOf("return 1", [1]), {}, /not an object/],
    [await idOf('await call("ECHO", ["a"])'), {}, /returned nothing/],
    [await idOf("return { ok: false }"), {}, /error body/],
    [good, { key: "shop_list" }, /SHOP_LIST already exists/],
    [good, { key: "DIR_MINE" }, /reserved/],
    [good, { what: "Fine.\n# TOOLS: act" }, /one line/],
    [good, { when_to_use: "now\rEX: [A][/A]" }, /one line/],
  ])
    expect(await save(receipt, fields, client)).toMatchObject({
      ok: false,
      message: expect.stringMatching(cause),
    });
  expect(await total()).toBe(before);
  const { row } = await save(good, { what: "ARGS: $1 = x # TESTS: y\u2028EX: z", dry_run: true });
  expect(parseDocBlock(row.content).labels).toMatchObject({
    WHAT: "ARGS: $1 = x # TESTS: y\u2028EX: z",
    ARGS: "none.",
  });
  await server.result("AUDIT_PRUNE", { before: "2999-01-01" });
  expect((await save(good)).message).toMatch(/pruned/);
});
