import { createHash } from "node:crypto";
import { countTokens } from "gpt-tokenizer";
import { describe, expect, test } from "vitest";
import { block, secondNode, startServer } from "../support/server.js";

const SAY = {
  type: "fn",
  target: "echo",
  effect: "read",
  content: block({ ARGS: "$1 = text", EX: "[SAY]hi[/SAY]" }),
};
const sortedJson = (value) =>
  JSON.stringify(value, (_name, item) =>
    item && typeof item === "object" && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );

describe("writing a row", () => {
  test("fills in defaults, derives the schema from ARGS, and hashes the fields as RFC 8785 JSON", async () => {
    const server = await startServer();
    const content = block({
      WHEN_TO_USE: "someone asks for a shelf's books.",
      ARGS: "$1 = shelf - its name. $2 = the words to look for (optional).\n#   $3 = limit (integer, default 30) - how many.",
    });
    const written = await server.putRow({
      key: "books",
      type: "http",
      target: "GET https://api.library.example/$1?q=$2&n=$3",
      content,
    });
    expect(written.warnings).toEqual(
      expect.arrayContaining(["The documentation block has no EX.", "The documentation block has no TESTS."]),
    );

    const definition = {
      key: "BOOKS",
      type: "http",
      target: "GET https://api.library.example/$1?q=$2&n=$3",
      content,
      auth: null,
      server: null,
      input_schema: {
        type: "object",
        properties: {
          shelf: { type: "string", description: "its name." },
          arg2: { type: "string", description: "the words to look for (optional)." },
          limit: { type: "integer", description: "how many.", default: 30 },
        },
        required: ["shelf"],
        "x-arg-order": ["shelf", "arg2", "limit"],
      },
      ontology: "general",
      provider: "library",
      tier: "standard",
      effect: "read",
      sensitive: false,
      enabled: true,
      timeout_ms: 30_000,
    };
    const hash = createHash("sha256").update(sortedJson(definition)).digest("hex");
    expect(await server.get("/api/directory/BOOKS")).toMatchObject({
      ...definition,
      hash,
      test_state: "untested",
    });
  });

  test.each([
    [
      "a byte-order mark and CRLF",
      '\uFEFF# WHAT: Say it.\r\n# ARGS: $1 = text\r\n# EX: [SAY]hi[/SAY]\r\n\r\n["$1"]\r\n',
    ],
    ["double colons", "# WHAT:: Say it.\n# ARGS:: $1 = text\n# EX:: [SAY]hi[/SAY]"],
    ["lower case, no spaces and backticks", "\n#what: Say it.\n#args: $1 = text\n#ex: `[SAY]hi[/SAY]`"],
    ["continued lines", "# WHAT: Say\n#   it.\n# ARGS:\n#   $1 = text\n# EX: [SAY]hi[/SAY]"],
  ])("a block with %s reads like a clean one", async (_name, content) => {
    const server = await startServer();
    await server.putRow({ ...SAY, key: "SAY", content });
    expect((await server.get("/api/directory/search?q=SAY")).rows[0]).toMatchObject({
      what: "Say it.",
      args: "$1 = text",
    });
    expect(await server.request("POST", "/api/directory/SAY/test")).toMatchObject({ test_state: "green" });
  });

  test("a row that could not run is refused with its cause, and nothing is stored", async () => {
    const server = await startServer();
    const http = (target, template = "", rest = {}) => ({
      type: "http",
      target,
      content: block({ ARGS: "$1 = id" }, template),
      ...rest,
    });
    const cases = [
      [{ ...SAY, content: "# ARGS: $1 = text" }, "no WHAT"],
      [{ ...SAY, content: block({ ARGS: "$1 = text" }, '["$2"]') }, "$2"],
      [{ ...SAY, content: block({ ARGS: "$1 = a. $3 = b." }) }, "$3 before $2"],
      [{ ...SAY, content: block({}, '["$TOKEN"]') }, "vault variable"],
      [{ ...SAY, content: block({ TESTS: "expect length(" }) }, "cannot be read"],
      [{ ...SAY, target: "nothing" }, "no function"],
      [{ ...SAY, test_state: "green" }, "Only the server sets test_state"],
      [{ ...SAY, colour: "red" }, "colour"],
      [{ ...SAY, tier: "top" }, "tier"],
      [{ ...SAY, input_schema: { type: "object", properties: { a: { type: "word" } } } }, "JSON Schema"],
      [
        { ...SAY, input_schema: { type: "object", properties: { a: { $ref: "https://x.example/a" } } } },
        "$ref",
      ],
      [{ ...SAY, target: "exec", content: block({ ARGS: "$1 = program" }, '["$1"]') }, "name its program"],
      [{ ...SAY, target: "exec", content: block({}, '["tool", "$TOKEN"]') }, "vault variable"],
      [http("https://x.example/"), "method and an address"],
      [http("GET https://$1.example/"), "host is not fixed"],
      [http("GET https://x.example$1"), "host is not fixed"],
      [http("GET https://me:pw@x.example/"), "password"],
      [http("GET https://x.example/", "text"), "no body"],
      [http("POST https://x.example/", '{"a": $1'), "not JSON"],
      [http("GET https://x.example/", "", { auth: "token sk-123" }), "auth is not"],
    ];
    for (const [row, cause] of cases) {
      const answer = await server.request("PUT", "/api/directory/BAD", row);
      expect([answer.http.status, answer.error, answer.message], cause).toEqual([
        422,
        "invalid_row",
        expect.stringContaining(cause),
      ]);
      expect(answer.fix).not.toBe("");
    }
    expect((await server.get("/api/directory/BAD")).error).toBe("unknown_key");
  });

  test("a derived schema follows a change to ARGS, and a change of method changes the effect", async () => {
    const server = await startServer();
    const { hash } = await server.putRow({
      key: "ROW",
      type: "http",
      target: "GET https://x.example/$1",
      content: block({ ARGS: "$1 = id" }),
    });
    const content = block({ ARGS: "$1 = id. $2 = force (boolean)" });
    const patched = await server.request("PATCH", "/api/directory/ROW", {
      expected_hash: hash,
      content,
      target: "DELETE https://x.example/$1",
    });
    expect(patched).toMatchObject({
      effect: "destructive",
      input_schema: { "x-arg-order": ["id", "force"] },
    });
  });

  test("NUL and the character that escapes it are stored whole", async () => {
    const server = await startServer();
    const content = block({ WHAT: "Nul \0, \uFFFF0 and \uFFFF." });
    await server.putRow({ ...SAY, key: "ODD", content });
    expect((await server.get("/api/directory/ODD")).content).toBe(content);
  });

  test("a batch is all or nothing", async () => {
    const server = await startServer();
    await server.request("POST", "/api/directory", { ...SAY, key: "TAKEN" });
    const post = (...keys) =>
      server.request("POST", "/api/directory", { rows: keys.map((key) => ({ ...SAY, key })) });
    expect(await post("ONE", "TAKEN")).toMatchObject({ error: "exists", ran: false });
    expect(await post("ONE", "not a key")).toMatchObject({
      error: "invalid_row",
      message: expect.stringContaining("rows[1].key"),
    });
    expect(await post(...Array.from({ length: 201 }, (_, index) => `ROW_${index}`))).toMatchObject({
      ok: false,
    });
    expect((await server.get("/api/directory?provider=local")).total).toBe(1);
    expect(await post("ONE", "TWO")).toMatchObject({ ok: true, total: 2 });
  });
});

describe("compare-and-swap", () => {
  test("a write needs the current hash, and STALE hands it back", async () => {
    const server = await startServer();
    const first = await server.putRow({ ...SAY, key: "SAY" });
    const put = (fields) => server.request("PUT", "/api/directory/SAY", { ...SAY, ...fields });
    expect(await put({})).toMatchObject({ error: "exists", current_hash: first.hash });
    const second = await put({ tier: "core", expected_hash: first.hash });
    for (const stale of [
      await put({ tier: "deep", expected_hash: first.hash }),
      await server.request("PATCH", "/api/directory/SAY", { tier: "deep", expected_hash: first.hash }),
      await server.request("DELETE", "/api/directory/SAY", { expected_hash: first.hash }),
    ]) {
      expect(stale.http.status).toBe(409);
      expect(stale).toMatchObject({
        error: "STALE",
        current_hash: second.hash,
        content: SAY.content,
        row: { tier: "core" },
      });
    }
    expect(await server.request("DELETE", "/api/directory/SAY")).toMatchObject({
      error: "bad_arguments",
      argument: "expected_hash",
    });
    expect(
      await server.request("DELETE", "/api/directory/SAY", { expected_hash: second.hash }),
    ).toMatchObject({ deleted: true });
    expect(await put({ expected_hash: second.hash })).toMatchObject({ error: "not_found" });
  });

  test("of twenty writers from one hash, on two servers, exactly one wins", async () => {
    const first = await startServer();
    const servers = [first, await secondNode(first)];
    const { hash } = await first.putRow({ ...SAY, key: "SAY" });
    const answers = await Promise.all(
      Array.from({ length: 20 }, (_, index) =>
        servers[index % 2].request("PATCH", "/api/directory/SAY", {
          provider: `p${index}`,
          expected_hash: hash,
        }),
      ),
    );
    const winners = answers.filter(({ ok }) => ok);
    expect(winners).toHaveLength(1);
    expect(answers.filter(({ error }) => error === "STALE")).toHaveLength(19);
    expect((await first.get("/api/directory/SAY")).provider).toBe(winners[0].provider);
  });
});

describe("reading rows", () => {
  test("lists are paged without gaps, and filters take _ and % as plain characters", async () => {
    const server = await startServer();
    const rows = Array.from({ length: 120 }, (_, index) => ({
      ...SAY,
      key: `R_${index}`,
      provider: index < 117 ? "a_b" : "axb",
    }));
    await server.request("POST", "/api/directory", { rows });
    const keys = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await server.get(`/api/directory?provider=A_B&cursor=${cursor}`);
      expect([page.total, page.rows.length <= 50]).toEqual([117, true]);
      keys.push(...page.rows.map(({ key }) => key));
      cursor = page.next;
    }
    expect(keys).toEqual(
      rows
        .slice(0, 117)
        .map(({ key }) => key)
        .sort(),
    );
    for (const pattern of ["%25", "a%25", "___", "%00"])
      expect((await server.get(`/api/directory?provider=${pattern}`)).total).toBe(0);
    expect((await server.get("/api/directory?brief=1&provider=axb")).rows[0]).toEqual({
      key: "R_117",
      type: "fn",
      ontology: "general",
      provider: "axb",
      tier: "standard",
      test_state: "untested",
      what: "Do a thing for a test.",
    });
    expect(await server.get("/api/directory?teir=core")).toMatchObject({
      error: "bad_arguments",
      argument: "teir",
    });
  });

  test("without a key, a loopback server shows a row's contract and not how it runs", async () => {
    const server = await startServer();
    const content = block({ ARGS: "$1 = id" }, '{"private": "$1"}');
    await server.putRow({
      key: "ROW",
      type: "http",
      target: "POST https://hidden.example/",
      auth: "bearer:HIDDEN",
      content,
      provider: "p",
    });
    for (const path of ["/api/directory/ROW", "/api/directory?provider=p", "/api/directory/search?q=row"]) {
      const { http } = await server.keyless.get(path);
      expect([http.status, http.text]).toEqual([200, expect.stringContaining("Do a thing")]);
      expect(http.text).not.toMatch(/hidden|private|last_response/i);
    }
  });

  test("a server that others can reach needs a key for reads, unless its directory is public", async () => {
    const publicUrl = "https://grammar.example";
    const closed = await startServer({ publicUrl });
    for (const path of [
      "/api/directory",
      "/api/directory/ECHO",
      "/api/directory/search?q=echo",
      "/api/grammar",
      "/",
    ]) {
      expect((await closed.keyless.get(path)).http.status, path).toBe(401);
    }
    const open = await startServer({ publicUrl, publicDirectory: true });
    expect((await open.keyless.get("/api/directory/ECHO")).invocation_curl).toContain(
      "'https://grammar.example/api/dispatch'",
    );
  });

  test("the grammar counts rows live, and its prompt stays small however many providers there are", async () => {
    const server = await startServer();
    const before = (await server.get("/api/grammar")).counts;
    const rows = Array.from({ length: 200 }, (_, index) => ({
      ...SAY,
      key: `R_${index}`,
      tier: "deep",
      provider: `<b>p${index}`,
      ontology: `job-${index}`,
    }));
    await server.request("POST", "/api/directory", { rows });
    const grammar = await server.keyless.get("/api/grammar");
    expect(grammar.counts).toEqual({ ...before, total: before.total + 200, deep: before.deep + 200 });
    expect([grammar.shapes.length, grammar.providers["<b>p7"], grammar.limits.tags]).toEqual([6, 1, 50]);
    const { http } = await server.keyless.get("/api/grammar?format=markdown");
    expect(http.headers.get("content-type")).toContain("text/markdown");
    expect(http.text).toContain(`${before.total + 200} rows`);
    expect(countTokens(http.text)).toBeLessThan(1200);
    expect((await server.keyless.get("/")).http.text).toContain("&lt;b&gt;p7");
  });
});
