import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import { temporaryFolder } from "../support/storage.js";

function folderOf(files) {
  const folder = temporaryFolder(onTestFinished);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

test("a folder goes in with its own images only, and comes back byte for byte", async () => {
  const { grammar } = await serverAndCli();
  const kept = {
    "db/Restore Now.md":
      "\uFEFF# Restore `db`\r\n\r\n![a](../img/a%20b.png) ![b](../../secret.png) ![c](link.png) ![d](gone.png)",
    "img/a b.png": Buffer.from([137, 80, 0, 255]),
    "empty.md": "",
    "日本.md": "---\ntitle: 'A: b'\n---\n| a |\n|-|\n| b \\| c |\n\n",
  };
  const parent = folderOf({
    "secret.png": "secret",
    ...Object.fromEntries(Object.entries(kept).map(([name, content]) => [`docs/${name}`, content])),
  });
  symlinkSync(join(parent, "secret.png"), join(parent, "docs/db/link.png"));
  const { json } = await grammar(["import", "markdown", join(parent, "docs"), "--json"]);
  expect(json).toMatchObject({
    skipped: [],
    articles: [
      { slug: "db-restore-now", title: "Restore db", public: false, images: 1 },
      { slug: "empty" },
      { title: "A: b" },
    ],
  });
  expect(json.articles[0].notes.join()).toMatch(
    /secret.png.*outside.*link.png.*outside.*gone.png.*no such file/,
  );

  const out = folderOf({ "empty.md": "mine" });
  expect((await grammar(["export", "markdown", out])).code).toBe(1);
  expect(readFileSync(join(out, "empty.md"), "utf8")).toBe("mine");
  expect((await grammar(["export", "markdown", out, "--overwrite"])).code).toBe(0);
  for (const [name, content] of Object.entries(kept))
    expect(readFileSync(join(out, name)), name).toEqual(Buffer.from(content));
});

test("a second import keeps edits made since, and a bad file stops no others", async () => {
  const { grammar } = await serverAndCli();
  const call = async (key, args) => {
    const named = Object.entries(args).flatMap(([name, value]) => ["--arg", `${name}=${value}`]);
    return (await grammar(["call", key, ...named, "--json"])).json.result;
  };
  const folder = folderOf({ "a.md": "One.\n\nTwo.\n\nThree.\n", "b.md": Buffer.from([137, 80, 0, 0, 0, 0]) });
  const first = await grammar(["import", "markdown", folder, "--public", "--json"]);
  expect(first.json).toMatchObject({ ok: false, articles: [{ public: true }], skipped: [{ file: "b.md" }] });
  const [{ block_id, content_hash }] = (await call("BLOCK_GRAPH", { slug: "a" })).blocks;
  await call("BLOCK_EDIT", { block_id, expected_hash: content_hash, content: "Edited." });
  writeFileSync(join(folder, "a.md"), "One.\n\nTwo.\n\nRewritten.\n");
  expect((await grammar(["import", "markdown", join(folder, "a.md")])).stdout).toContain("were kept");
  expect(await call("ARTICLE_GET", { slug: "a" })).toMatchObject({
    public: true,
    markdown: "Edited.\n\nTwo.\n\nRewritten.\n",
  });
});

test("a file of the same name in another folder neither replaces an article nor is published in it", async () => {
  const { server, grammar } = await serverAndCli();
  const importing = async (markdown, ...flags) =>
    (await grammar(["import", "markdown", folderOf({ "README.md": markdown }), "--json", ...flags])).json;
  const shown = async () => (await server.keyless.get("/api/articles/readme")).markdown;
  const shop = "# Shop\n\nIt sells tea, and sends it by post.\n";
  await importing(shop, "--public");
  const payroll = "# Payroll\n\nAda earns the most.\n";
  expect((await importing(payroll)).skipped[0].reason).toMatch(/another text.*prefix/);
  const longer = `${shop}\nWe close in May.\n`;
  expect((await importing(longer)).skipped[0].reason).toMatch(/public article.*elsewhere/);
  expect(await shown()).toBe(shop);

  expect((await importing(longer, "--public")).skipped).toEqual([]);
  expect(await shown()).toBe(longer);
  expect((await importing(payroll, "--overwrite")).skipped).toEqual([]);
  expect(await shown()).toBe(payroll);
});
