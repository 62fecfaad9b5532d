import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { serverAndCli } from "../support/cli.js";
import { commandPlace, commandSettings, moveRow } from "../support/machine.js";
import { describeApi } from "../support/openapi.js";
import { block } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const row = (key, more = {}) => ({
  key,
  type: "http",
  target: "GET http://127.0.0.1:9/things",
  provider: "shop",
  content: block({}),
  ...more,
});

function fileWith(content) {
  const file = join(temporaryFolder(), "a file.yaml");
  writeFileSync(file, content);
  return file;
}

const stored = (server, key) => server.get(`/api/directory/${key}`);

async function patch(server, key, fields) {
  const { hash } = await stored(server, key);
  return server.result("DIR_PATCH", { key, expected_hash: hash, ...fields });
}

describe("import rows", () => {
  test("merges a file with its last import, in batches that fit the server", async () => {
    const { server, grammar } = await serverAndCli({ limits: { request_bytes: 20_000 } });
    const rows = Array.from({ length: 205 }, (_, index) => row(`R${index}`));
    const file = fileWith(stringify(rows));
    expect((await grammar(["import", "rows", file, "--json"])).json.added).toHaveLength(205);

    await patch(server, "R1", { tier: "deep" });
    rows[2].tier = "core";
    const bad = [
      row("HUGE", { content: block({}, "x".repeat(30_000)) }),
      row("r3"),
      row("NO_WHAT", { content: "" }),
    ];
    writeFileSync(file, stringify([...bad, ...rows.slice(1)]));
    const { code, json } = await grammar(["import", "rows", file, "--json"]);
    expect({ code, ...json }).toMatchObject({
      code: 0,
      changed: ["R2"],
      removed: ["R0"],
      kept: [{ key: "R1" }],
    });
    expect(json.skipped.map(({ key }) => key).sort()).toEqual(["HUGE", "NO_WHAT", "R3"]);
    expect(json.skipped.find(({ key }) => key === "NO_WHAT").line).toBe(14);

    writeFileSync(file, stringify(bad.at(-1)));
    expect(await grammar(["import", "rows", file])).toMatchObject({ code: 1 });
    expect((await server.get("/api/directory?provider=shop&brief=1")).total).toBe(204);
  });

  test("reads files as editors save them", async () => {
    const { server, grammar } = await serverAndCli();
    const clean = row("CAFE", { content: block({ WHAT: "Order a café // or tea." }) });
    await server.putRow(clean);
    const yaml = stringify({ ...clean, key: "cafe" });
    for (const content of [
      Buffer.from(`\uFEFF# Mine\n---\n${yaml}---\n`.replaceAll("\n", "\r\n"), "utf16le"),
      Buffer.from(yaml, "latin1"),
      `\uFEFF// Mine\n${JSON.stringify({ rows: [clean] }, null, "\t")} /* end */`,
    ]) {
      expect((await grammar(["import", "rows", fileWith(content), "--json"])).json.unchanged).toEqual([
        "CAFE",
      ]);
    }
  });

  test("refuses a file that cannot be decoded, by name", async () => {
    const { grammar } = await serverAndCli();
    const file = fileWith(Buffer.from(`\uFEFF${stringify(row("CUT"))}# \ud83d`, "utf16le"));
    const { json } = await grammar(["import", "rows", file, "--json"]);
    expect(json).toMatchObject({ error: "bad_request", message: `${file} is damaged, or is not text.` });
  });

  test("names the line of a mistake", async () => {
    const { grammar } = await serverAndCli();
    for (const [content, problem] of [
      ["- key: A\n  type: fn\n  key: B\n", /line 3: .*unique/],
      ['[\n{"key": "A"}\n{"key": "B"}]', /line 3: /],
      ["```yaml\nkey: A\n```\n", /line 1: .*\nNext: Remove the ```/],
      ["\nkey: A\ncontent: # WHAT: Lost.\n", /line 2: .*comment/],
    ]) {
      const { code, stderr } = await grammar(["import", "rows", fileWith(content)]);
      expect([code, stderr]).toEqual([1, expect.stringMatching(problem)]);
    }
  });
});

describe("export rows", () => {
  test.each([[[]], [["--json"]]])("gives the same hashes on another server, with %j", async (flags) => {
    const [here, there] = [await serverAndCli(), await serverAndCli()];
    const odd = block({ ARGS: "$1 = text" }, " \tno: ✓ \r\n\x00\x85\u2028 $1 \n\n");
    const input_schema = {
      type: "object",
      properties: { "<<": { type: "integer", maximum: 9007199254740993123n } },
    };
    await here.server.putRow(
      row("ODD", { target: "POST http://127.0.0.1:9/", content: odd, enabled: false }),
    );
    await here.server.putRow(row("LONG", { input_schema }));
    const { stdout } = await here.grammar(["export", "rows", ...flags]);
    expect(stdout).not.toMatch(/DIR_SEARCH|test_state/);
    expect(stdout.match(/input_schema/g)).toHaveLength(1);
    await there.grammar(["import", "rows", fileWith(stdout)]);
    for (const key of ["ODD", "LONG"]) {
      expect((await stored(there.server, key)).hash).toBe((await stored(here.server, key)).hash);
    }
  });

  test("an edit to the file applies, unless the row has changed meanwhile", async () => {
    const { server, grammar } = await serverAndCli();
    for (const key of ["CALM", "BUSY"]) await server.putRow(row(key));
    const { stdout } = await grammar(["export", "rows", "--provider", "shop"]);
    await patch(server, "BUSY", { tier: "deep" });
    const command = ["import", "rows", fileWith(stdout.replaceAll("standard", "core")), "--json"];
    expect((await grammar(command)).json).toMatchObject({ changed: ["CALM"], skipped: [{ key: "BUSY" }] });
    expect((await grammar([...command, "--overwrite"])).json.changed).toEqual(["BUSY"]);
  });
});

test("import openapi reports rows, and the secrets that the vault lacks", async () => {
  const { server, grammar } = await serverAndCli();
  const security = {
    security: [{ token: [] }],
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
  const files = ["cats", "dogs"].map((name) =>
    fileWith(stringify(describeApi({ [`/${name}`]: { get: { operationId: name } } }, security))),
  );
  const command = ["import", "openapi", ...files, "--provider", "shop"];
  const { stdout } = await grammar([...command, "--dry-run"]);
  expect(stdout).toContain("added: SHOP_CATS, SHOP_DOGS");
  const [, name] = /^ *grammar vault set (\w+) --host shop.example$/m.exec(stdout);
  await server.setSecret(name, "a-secret-value", ["shop.example"]);
  const { json } = await grammar([...command, "--json"]);
  expect(json).toMatchObject({ added: ["SHOP_CATS", "SHOP_DOGS"], removed: [], missing_secrets: [] });
  const refused = await grammar([
    "import",
    "openapi",
    fileWith("Dear diary"),
    "--provider",
    "shop",
    "--json",
  ]);
  expect(refused).toMatchObject({ code: 1, json: { ok: false, fix: expect.any(String) } });
});

describe("a second import of a description", () => {
  const get = (operationId, more = {}) => ({ get: { operationId, ...more } });
  const pathsOf = (...names) => Object.fromEntries(names.map((name) => [`/${name}`, get(name)]));
  async function setUp() {
    const { server, grammar } = await serverAndCli();
    const run = async (paths, title = "Shop", ...more) => {
      const file = fileWith(stringify(describeApi(paths, { info: { title } })));
      return (await grammar(["import", "openapi", file, "--provider", "shop", "--json", ...more])).json;
    };
    return { server, run };
  }

  test("keeps the row of an operation that is only skipped", async () => {
    const { run } = await setUp();
    const missing = { $ref: "missing.yaml" };
    await run(pathsOf("a", "b", "c"));
    expect((await run({ "/a": get("a"), "/b": missing })).removed).toEqual([]);
    expect((await run({ "/a": get("a"), "/b": get("b", { parameters: [missing] }) })).removed).toEqual([
      "SHOP_C",
    ]);
    expect((await run(pathsOf("a"))).removed).toEqual(["SHOP_B"]);
  });

  test("leaves the rows of another description with the same title, turn after turn", async () => {
    const { run } = await setUp();
    await run(pathsOf("a", "b"));
    const { removed, kept } = await run(pathsOf("x", "y"));
    expect([removed, kept.length, kept[0].reason]).toEqual([[], 2, expect.stringContaining("shares no key")]);
    expect((await run(pathsOf("a"))).removed).toEqual(["SHOP_B"]);
    expect((await run(pathsOf("x"))).removed).toEqual(["SHOP_Y"]);
  });

  test("--source stands for the title", async () => {
    const { run } = await setUp();
    await run(pathsOf("ping", "a"), "Shop", "--source", "one");
    expect((await run(pathsOf("ping", "b"), "Shop", "--source", "two")).removed).toEqual([]);
    expect((await run(pathsOf("b"), "Store", "--source", "two")).removed).toEqual(["SHOP_PING"]);
  });

  test("under a new title takes over the same operations, with what was done to them here", async () => {
    const { server, run } = await setUp();
    await run(pathsOf("a", "deleted", "moved"));
    await patch(server, "SHOP_A", { tier: "core" });
    await server.result("DIR_DELETE", {
      key: "SHOP_DELETED",
      expected_hash: (await stored(server, "SHOP_DELETED")).hash,
    });
    const paths = { ...pathsOf("deleted"), "/a": get("a", { summary: "Newer" }), "/other": get("moved") };
    expect(await run(paths, "Store")).toMatchObject({
      added: [],
      changed: ["SHOP_A"],
      skipped: [{ key: "SHOP_MOVED" }],
    });
    expect(await stored(server, "SHOP_A")).toMatchObject({
      tier: "core",
      content: expect.stringContaining("Newer"),
    });
  });
});

describe("edit", () => {
  /** An editor that replaces text, after running any other code. */
  function editor(from, to, meanwhile = "") {
    const script = join(temporaryFolder(), "editor.mjs");
    const replace = `.replace(new RegExp(${JSON.stringify(from)}), ${JSON.stringify(to)})`;
    writeFileSync(
      script,
      `import fs from "node:fs"; ${meanwhile}
      fs.writeFileSync(process.argv[2], fs.readFileSync(process.argv[2], "utf8")${replace});`,
    );
    return { env: { EDITOR: `"${process.execPath}" "${script}"`, TMPDIR: temporaryFolder() } };
  }

  test("starts a new key from a skeleton, and keeps a refused draft", async () => {
    const { server, grammar } = await serverAndCli();
    await grammar(["edit", "fresh"], editor("absent", ""));
    expect(await stored(server, "FRESH")).toMatchObject({ error: "unknown_key" });
    const { json } = await grammar(["edit", "fresh", "--json"], editor("tier: standard", "tier: dep"));
    expect(json.error).toBe("invalid_row");
    await grammar(["edit", "fresh", "--resume", json.draft], editor("tier: dep", "tier: deep"));
    await grammar(["edit", "fresh"], editor("GET", "DELETE"));
    expect(await stored(server, "FRESH")).toMatchObject({ tier: "deep", effect: "destructive" });
  });

  test("loses neither side when the row changes meanwhile", async () => {
    const { server, grammar } = await serverAndCli();
    const { hash } = await server.putRow(row("BUSY"));
    const request = {
      method: "PATCH",
      headers: { "x-terminal-key": server.ownerKey },
      body: JSON.stringify({ expected_hash: hash, ontology: "theirs" }),
    };
    const meanwhile = `await fetch("${server.url}/api/directory/BUSY", ${JSON.stringify(request)});`;
    const { code, json } = await grammar(["edit", "BUSY", "--json"], editor("general", "mine", meanwhile));
    expect([code, json.error]).toEqual([1, "STALE"]);
    expect(parse(readFileSync(json.draft, "utf8")).ontology).toBe("mine");
    expect((await stored(server, "BUSY")).ontology).toBe("theirs");
  });
});

describe("the examples", () => {
  const example = (name) => readFileSync(new URL(`../../examples/${name}.yaml`, import.meta.url), "utf8");

  test("git", async () => {
    const workspace = temporaryFolder();
    const git = (line) => execFileSync("git", line.split(" "), { cwd: workspace, stdio: "pipe" });
    git("init");
    git(
      "-c user.name=Ada -c user.email=ada@example.com -c commit.gpgsign=false commit --allow-empty -m First",
    );
    const { server, grammar } = await serverAndCli(commandSettings(workspace));
    const { machine } = await commandPlace(server, workspace);
    await grammar(["import", "rows", fileWith(example("git"))]);
    if (machine) for (const key of ["GIT_LOG", "GIT_STATUS"]) await moveRow(server, key, machine);
    expect((await grammar(["test", "--provider", "git"])).stdout).toContain("2 green, 0 red");
    expect(await server.result("GIT_LOG")).toContain("Ada: First");
  });

  test("a GET, and a POST with a vault key", async () => {
    const { server, grammar } = await serverAndCli();
    const upstream = await startUpstream(({ method }) =>
      method === "GET" ? [{ tag_name: "v1" }] : { number: 7 },
    );
    const rows = ["http-get", "http-post"].map(example).join("---\n");
    await grammar(["import", "rows", fileWith(rows.replaceAll("https://api.github.com", upstream.url))]);
    await server.setSecret("GITHUB_TOKEN", "a-secret-value");
    expect(await grammar(["test", "GITHUB_RELEASES", "GITHUB_OPEN_ISSUE", "--force"])).toMatchObject({
      code: 0,
    });
    expect(upstream.requests).toMatchObject([
      { url: "/repos/nodejs/node/releases?per_page=1" },
      {
        headers: { authorization: "Bearer a-secret-value" },
        body: '{"title":"Login fails","body":"It started today."}',
      },
    ]);
  });
});
