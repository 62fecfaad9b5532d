import { expect, test } from "vitest";
import { pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { restart, startServer } from "../support/server.js";
import { runSql } from "../support/sql.js";

const LONG = Array.from({ length: 200 }, (_, n) => `Paragraph ${n} has *weight*.`).join("\n\n");
const pageOf = async (server, slug) => (await server.get(`/a/${slug}`)).http.text;
const storedIn = ({ storage }) => runSql(storage, "select slug, code, packed from article_renderings");

/** The put answers before its blocks are stored. */
async function putLong(server) {
  const { blocks } = await putArticle(server, "long", LONG);
  await expect.poll(() => storedIn(server), { timeout: 50_000 }).toHaveLength(1);
  return blocks;
}

test("a put stores its blocks' HTML in one row, which an edit and a restart leave as it is", async () => {
  const first = await startServer();
  const blocks = await putLong(first);
  const stored = await storedIn(first);
  succeeded(await post(first, "edit", { ...pin(blocks[0]), content: "Now **this**." }));
  expect(await pageOf(first, "long")).toContain("<p>Now <strong>this</strong>.</p>");

  // Had it rendered the rest again, it would have stored them with the edit.
  const server = await restart(first);
  expect(await pageOf(server, "long")).toMatch(/<strong>this<.*Paragraph 199 has <em>weight/s);
  expect(await storedIn(server)).toEqual(stored);

  const { body_hash } = await server.result("ARTICLE_GET", { slug: "long" });
  await server.result("ARTICLE_DELETE", { slug: "long", expected_hash: body_hash });
  expect(await storedIn(server)).toEqual([]);
});

test.each(["code = 'older'", "packed = 'damaged'"])("a row with %s is made again", async (change) => {
  const first = await startServer();
  await putLong(first);
  const stored = await storedIn(first);
  await runSql(first.storage, `update article_renderings set ${change}`);
  const server = await restart(first);
  expect(await pageOf(server, "long")).toContain("Paragraph 199 has <em>weight");
  expect(await storedIn(server)).toEqual(stored);
});

test("no HTML stays stored of a put that is refused, or of an article that is deleted while it is rendered", async () => {
  const first = await startServer();
  await sharedPair(first);
  const { body_hash, markdown } = await first.result("ARTICLE_GET", { slug: "a" });
  const refused = await first.request("PUT", "/api/articles/a", {
    markdown: `${markdown.replace("restart", "reboot")}\n${LONG.replaceAll("weight", "none")}`,
    expected_hash: body_hash,
    expected_articles: ["a"],
  });
  expect(refused).toMatchObject({ error: "STALE" });
  await putLong(first);
  expect(await storedIn(first)).toMatchObject([{ slug: "long" }]);

  await runSql(first.storage, "delete from article_renderings");
  const server = await restart(first);
  const long = await server.result("ARTICLE_GET", { slug: "long" });
  await Promise.all([
    pageOf(server, "long"),
    server.result("ARTICLE_DELETE", { slug: "long", expected_hash: long.body_hash }),
  ]);
  expect(await storedIn(server)).toEqual([]);
});

test("a link to a file leads to its article, and tells a visitor nothing of a private one", async () => {
  const server = await startServer();
  const bring = (slug, file, source, isPublic = true) =>
    server.result("ARTICLE_IMPORT", { slug, file, source, markdown: `In ${slug}.`, public: isPublic });
  await bring("start", "guide/start.md", "/home/kim/docs/guide/start.md");
  await bring("next", "guide/next step.md", "/home/kim/docs/guide/next step.md");
  await bring("api", "api/README.md", "/home/kim/docs/api/README.md");
  await bring("alone", "notes.md", "/home/kim/other/notes.md");
  await bring("secret", "guide/plan.md", "/home/kim/docs/guide/plan.md", false);
  await putArticle(server, "guide-typed", "Typed here.");
  const linked = async (client, link, from = "start") =>
    (await client.get(`/api/articles?${new URLSearchParams({ from, link })}`)).articles?.map(
      ({ slug }) => slug,
    );
  for (const [link, slugs] of Object.entries({
    "next step.md": ["next"],
    "./next step": ["next"],
    "../guide/next step.html": ["next"],
    "/guide/next step.md": ["next"],
    "../api/": ["api"],
    "../../other/notes.md": ["alone"],
    "typed.md": ["guide-typed"],
    "plan.md": [],
    "../../../kim/other/notes.md": [],
    "/home/kim/other/notes.md": [],
  }))
    expect(await linked(server.keyless, link), link).toEqual(slugs);
  expect(await linked(server, "plan.md")).toEqual(["secret"]);
  expect(await linked(server.keyless, "start.md", "secret")).toBeUndefined();

  const refusal = async (name) => {
    const { status, text } = (await server.keyless.get(`/a/start/link?to=${name}.md`)).http;
    return [status, text.replaceAll(`${name}.md`, "")];
  };
  expect(await refusal("plan")).toEqual([404, (await refusal("absent"))[1]]);
});

test.each([
  ["---\ntitle: 'It''s stated'\n---\n\n# Heading\n", "It's stated"],
  ['+++\ntitle = "Stated"\n+++\n\nText.\n', "Stated"],
  ["---\ntitle: [broken\n---\n\nThe `first` one\n===\n", "The first one"],
])("a put of %j takes its title", async (markdown, title) => {
  const server = await startServer();
  expect(await server.result("ARTICLE_PUT", { slug: "a", markdown })).toMatchObject({ title });
});
