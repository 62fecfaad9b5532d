import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { hashOfEntry } from "../../src/kernel/ledger/chain.js";
import { newSigningKey, Signer } from "../../src/kernel/ledger/signer.js";
import { runCli, serverAndCli } from "../support/cli.js";
import { onPostgres, onWorkerd, runSql, temporaryFolder } from "../support/storage.js";

const TEXT = 'Zoë 日本語 🙂 \u2028 "quoted" \\ \u007f';
const LAST = 8;

const rehashed = (entry) => ({ ...entry, hash: hashOfEntry(entry) });
const changing = (seq, change) => (entries) => entries.with(seq - 1, change(entries[seq - 1]));
const asServer = (entry) => ({ ...entry, actor: "server" });

function rewritten(entries) {
  const chain = [];
  for (const entry of changing(3, asServer)(entries))
    chain.push(rehashed({ ...entry, prev_hash: chain.at(-1)?.hash ?? entry.prev_hash }));
  return chain;
}

const TAMPERINGS = [
  ["an edited entry", changing(3, asServer), "edited", 3],
  ["an edited entry with its hash made anew", changing(3, (entry) => rehashed(asServer(entry))), "edited", 3],
  ["a removed entry", (entries) => entries.toSpliced(3, 1), "removed", 4],
  ["two swapped entries", (entries) => entries.with(2, entries[4]).with(4, entries[2]), "reordered", 3],
  ["a cut tail", (entries) => entries.slice(0, 5), "truncated", 6],
  ["a chain rewritten whole", rewritten, "rewritten", LAST],
];

const jsonLines = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");
const parsed = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

function saved(content) {
  const file = join(temporaryFolder(), "saved");
  writeFileSync(file, content);
  return file;
}

/** A chain of LAST entries, with text outside ASCII in a payload and in an entry's own subject. */
async function history(cleanUp) {
  const { server, grammar } = await serverAndCli({ cleanUp });
  await server.dispatch({ key: TEXT });
  for (let seq = 3; seq <= LAST; seq++) await server.result("ECHO", [`${TEXT} ${seq}`]);
  const [checkpoint, exported] = await Promise.all([
    grammar(["audit", "checkpoint"], { cleanUp }),
    grammar(["audit", "export", "--payloads"], { cleanUp }),
  ]);
  const lines = parsed(exported.stdout);
  return {
    server,
    grammar,
    checkpoint: checkpoint.json,
    lines,
    entries: lines.filter((line) => "hash" in line),
  };
}

const expectFault = (run, fault) => expect(run).toMatchObject({ code: 1, json: { ok: false, ...fault } });

describe("an export", () => {
  const cleanUps = [];
  let made = {};
  beforeAll(async () => {
    made = await history((step) => cleanUps.unshift(step));
  });
  afterAll(async () => {
    for (const step of cleanUps) await step();
  });
  const verify = (content, flags = [], checkpoint = JSON.stringify(made.checkpoint)) =>
    runCli(["audit", "verify", saved(content), "--checkpoint", saved(checkpoint), "--json", ...flags]);

  test("verifies with no server, leaves the data folder alone, and says what is not proved", async () => {
    const { checkpoint, lines } = made;
    const data = temporaryFolder();
    const piped = await runCli(["audit", "verify", "-", "--data", data], { input: jsonLines(lines) });
    expect(piped).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/1 to 8 are intact[\s\S]*does not prove that the tail/),
    });
    expect(readdirSync(data)).toEqual([]);
    expect(
      await verify(jsonLines(lines), ["--public-key", checkpoint.public_key.toUpperCase()]),
    ).toMatchObject({
      code: 0,
      json: { entries: LAST, payloads: LAST, head_hash: checkpoint.hash, unproven: [] },
    });
  });

  test.each(TAMPERINGS)("names %s", async (_name, tamper, kind, seq) => {
    expectFault(await verify(jsonLines(tamper(made.entries))), { kind, seq });
  });

  test("names an edited payload, a line cut short, a line that is not JSON and an empty file", async () => {
    const text = jsonLines(made.lines);
    expectFault(await verify(text.replace(' 5\\"', ' 50\\"')), { kind: "edited", seq: 5 });
    expectFault(await verify(jsonLines(made.entries).replace('"seq":4', "seq")), { kind: "edited", seq: 4 });
    const alone = (input) => runCli(["audit", "verify", "-"], { input });
    expect(await alone(jsonLines(made.entries).slice(0, -30))).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/kind: truncated\n +seq: 8/),
    });
    expect(await alone("\uFEFF\r\n")).toMatchObject({ code: 1, stderr: expect.stringMatching(/no entries/) });
    expectFault(await runCli(["audit", "verify", "missing.jsonl", "--json"]), { error: "bad_request" });
  });

  test("refuses a checkpoint that was altered, signed by another key, or is not one", async () => {
    const chain = rewritten(made.entries);
    const altered = { ...made.checkpoint, hash: chain.at(-1).hash };
    const { signature: _signature, public_key, ...statement } = altered;
    const resigned = JSON.stringify(new Signer(newSigningKey()).sign(statement));
    expectFault(await verify(jsonLines(chain), [], JSON.stringify(altered)), { kind: "forged" });
    expectFault(await verify(jsonLines(chain), ["--public-key", public_key], resigned), { kind: "forged" });
    expect((await verify(jsonLines(chain), [], resigned)).json.unproven).toEqual([
      expect.stringMatching(/who signed/),
    ]);
    expectFault(await verify(jsonLines(chain), [], ""), { error: "bad_request" });
  });

  test.each([
    ["a byte order mark, CRLF and blank lines", (text) => `\uFEFF\r\n${text.replaceAll("\n", "\r\n \r\n")}`],
    ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
    [
      "big-endian UTF-16 with no mark or last line end",
      (text) => Buffer.from(text.trimEnd(), "utf16le").swap16(),
    ],
  ])("reads files with %s, and a re-indented checkpoint from --json", async (_name, encode) => {
    const { json } = await made.grammar(["audit", "checkpoint", "--json"]);
    const run = await verify(encode(jsonLines(made.lines)), [], encode(JSON.stringify(json, null, 4)));
    expect(run).toMatchObject({ code: 0, json: { entries: LAST, payloads: LAST } });
  });

  test("is saved privately, and a refused export leaves the earlier file as it was", async () => {
    const folder = temporaryFolder();
    const file = join(folder, "audit.jsonl");
    const command = ["audit", "export", "--output", file, "--json"];
    expect((await made.grammar(command)).json).toEqual({ ok: true, entries: LAST, payloads: 0, saved: file });
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expectFault(await made.grammar(command, { env: { TERMINAL_KEY: "wrong" } }), { error: "unauthorized" });
    expect(parsed(readFileSync(file, "utf8"))).toEqual(made.entries);
    expect(readdirSync(folder)).toEqual(["audit.jsonl"]);
  });

  const hasPython = spawnSync("python3", ["--version"]).status === 0;
  test.runIf(hasPython || process.env.CI)(
    "is checked by the twenty lines of Python in the examples",
    { tags: "programs" },
    () => {
      const program = readFileSync(new URL("../../examples/verify-audit.py", import.meta.url), "utf8");
      expect(program.match(/^[^#\n]/gm).length).toBeLessThanOrEqual(20);
      const python = (text) =>
        spawnSync("python3", [saved(program), saved(text), saved(JSON.stringify(made.checkpoint))], {
          encoding: "utf8",
        });
      expect(made.entries[1].subject).toContain("日本語");
      expect(python(jsonLines(made.lines))).toMatchObject({ status: 0, stdout: "8 entries verified\n" });
      const tampered = TAMPERINGS.map(([, tamper]) => jsonLines(tamper(made.entries)));
      for (const text of [...tampered, jsonLines(made.lines).replace(' 5\\"', ' 50\\"')]) {
        expect(python(text)).toMatchObject({ status: 1, stderr: expect.stringMatching(/^entry \d: /) });
      }
    },
  );
});

describe("the database", () => {
  const literal = (value) => (typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : String(value));
  const triggers = onPostgres
    ? ["audit_refuses_change on audit"]
    : ["audit_refuses_update", "audit_refuses_delete"];

  test("refuses to update or delete entries, and with its triggers dropped each tampering is named", async () => {
    const { server, grammar, checkpoint, entries } = await history();
    const sql = (statement) => runSql(server.storage, statement);
    const verify = (...flags) =>
      grammar(["audit", "verify", "--checkpoint", saved(JSON.stringify(checkpoint)), "--json", ...flags]);
    for (const statement of [
      "update audit set actor = 'server'",
      "delete from audit where seq = 8",
      ...(onPostgres ? ["truncate audit"] : []),
    ]) {
      await expect(sql(statement)).rejects.toThrow(/append-only/);
    }
    expect(await verify("--payloads")).toMatchObject({ code: 0, json: { entries: LAST, payloads: LAST } });
    await sql("update payloads set output = '1' where seq = 5");
    expectFault(await verify("--payloads"), { kind: "edited", seq: 5 });

    // The command then opens the data folder itself, which it cannot do for a Worker.
    if (!onWorkerd) await server.close();
    for (const trigger of triggers) await sql(`drop trigger ${trigger}`);
    for (const [, tamper, kind, seq] of TAMPERINGS) {
      // A table has no order but seq, so entries are swapped by swapping their numbers.
      const rows = tamper(entries).map((entry, index) =>
        kind === "reordered" ? { ...entry, seq: index + 1 } : entry,
      );
      await sql("delete from audit");
      await sql(
        `insert into audit (${Object.keys(rows[0])}) values ${rows.map((row) => `(${Object.values(row).map(literal)})`)}`,
      );
      expectFault(await verify(), { kind, seq });
    }
  });
});

test("a line that repeats a name, to show a reader another value, is named as edited", async () => {
  const { entries } = await (await serverAndCli()).server.get("/api/work/audit");
  const input = JSON.stringify(entries[0]).replace("{", '{"actor":"someone else",');
  const { code, stderr } = await runCli(["audit", "verify", "-"], { input });
  expect([code, stderr]).toEqual([1, expect.stringContaining("Entry 1 ")]);
});
