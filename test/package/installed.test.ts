import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { temporaryFolder } from "../support/storage.js";
import { CHECKOUT, installFromGit, installGloballyFromGit, installPacked, run } from "./install.js";

/** The paths that the modules in a folder name relative to themselves. */
const filesNamedIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".js"))
    .flatMap((name) =>
      Array.from(
        readFileSync(join(folder, name), "utf8").matchAll(/new URL\("([^"]+)", import\.meta\.url\)/g),
        ([, path]) => join(folder, dirname(name), path),
      ),
    );

describe.each([
  ["npm pack", installPacked],
  ["a git URL", installFromGit],
  ["a git URL, globally", installGloballyFromGit],
])("installed from %s", (_, install) => {
  const cleanUps = [];
  const home = temporaryFolder((step) => cleanUps.push(step));
  const options = { cwd: home, env: { PATH: process.env.PATH, HOME: home } };
  const installed = { command: "", root: "", project: "", url: "" };
  const grammar = (...words) => run(installed.command, words, options);
  const node = (...words) => run(process.execPath, words, { ...options, cwd: installed.project });
  const saved = (name, content) => {
    writeFileSync(join(home, name), typeof content === "string" ? content : JSON.stringify(content));
    return name;
  };

  beforeAll(async () => {
    Object.assign(installed, await install(home));
    const server = spawn(installed.command, ["serve", "--json", "--port", "0", "--allow-exec"], {
      ...options,
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(server, "exit");
    cleanUps.push(() => {
      server.kill();
      return exited;
    });
    const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    installed.url = JSON.parse(line ?? "{}").url;
    if (!installed.url) throw new Error(`The server did not start: ${line}`);
  });
  afterAll(async () => {
    for (const step of cleanUps.reverse()) await step();
  });

  test("it imports a row, finds it and calls it", async () => {
    expect(await grammar("--help")).toContain("serve");
    const content = "# WHAT: Check the pulse of the lighthouse.";
    const row = { key: "PULSE", type: "http", target: `GET ${installed.url}/assets/icon.svg`, content };
    await grammar("import", "rows", saved("row.json", row));
    expect(await grammar("search", "lighthouse")).toContain("PULSE");
    expect(await grammar("call", "PULSE", "--json")).toContain('"receipt"');
  });

  test("it brings none of Cloudflare's tools", () => {
    const paths = readdirSync(join(installed.root, ".."), { recursive: true, encoding: "utf8" });
    const packages = paths.flatMap(
      (path) => /(?:^|node_modules\/)([^/]+)\/package\.json$/.exec(path)?.[1] ?? [],
    );
    expect(packages).toContain("kysely");
    expect(
      paths.filter((path) =>
        /(?:^|node_modules\/)(?:wrangler|workerd|miniflare|esbuild|@cloudflare)$/.test(path),
      ),
    ).toEqual([]);
  });

  test("it finds the files of its threads and processes", async () => {
    const named = filesNamedIn(join(installed.root, "dist"));
    expect(named).toContain(join(installed.root, "dist/executor/reaper.js"));
    expect(named.filter((path) => !existsSync(path))).toEqual([]);
    expect(await grammar("call", "D1_QUERY", "SELECT 6 * 7 AS answer")).toContain("42");
    expect(await grammar("call", "SCRIPT_RUN", "return 6 * 7")).toContain("42");
    expect(await grammar("call", "LOCAL_EXEC", "echo $((6 * 7))")).toContain("42");
    const description = {
      openapi: "3.0.3",
      info: { title: "Shop", version: "1" },
      servers: [{ url: installed.url }],
      paths: { "/kites": { get: { operationId: "listKites", summary: "List kites", responses: {} } } },
    };
    await grammar("import", "openapi", saved("shop.json", description), "--provider", "shop");
    expect(await grammar("search", "kites")).toContain("SHOP_LIST_KITES");
  });

  test("it calls an MCP server's tool", async () => {
    const args = [join(CHECKOUT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")];
    await grammar("import", "mcp", saved("mcp.json", { mcpServers: { demo: { command: "node", args } } }));
    expect(await grammar("call", "DEMO_ECHO", "ahoy")).toContain("Echo: ahoy");
  });

  test("it serves an article, and the console with its assets", async () => {
    await grammar("import", "markdown", saved("tides.md", "# Tides\n\nThey *turn*.\n"), "--public");
    expect(await (await fetch(`${installed.url}/a/tides`)).text()).toContain("<em>turn</em>");
    const headers = { "x-terminal-key": (await grammar("key")).trim() };
    const page = await (await fetch(`${installed.url}/console`, { headers })).text();
    const assets = page.match(/\/assets\/[\w/.-]+/g);
    expect(assets).toContain("/assets/main.js");
    for (const asset of assets) expect((await fetch(installed.url + asset)).status, asset).toBe(200);
  });

  test("the library's example runs, and nothing behind the exports can be imported", async () => {
    cpSync(join(installed.root, "examples/library/shop.js"), join(installed.project, "shop.js"));
    expect(await node("shop.js")).toBe("Two teas cost 700 cents.\ninvalid: Ask for tea.\nSold: 3\n");
    await expect(node("-e", 'import("build-grammar/dist/app.js")')).rejects.toThrow("PATH_NOT_EXPORTED");
  });

  test("a program that uses the library type-checks", async () => {
    cpSync(join(CHECKOUT, "test/package/consumer.ts"), join(installed.project, "consumer.ts"));
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2023"];
    expect(
      await node(join(CHECKOUT, "node_modules/@typescript/native/bin/tsc"), ...flags, "consumer.ts"),
    ).toBe("");
  });
});
