import { expect, test } from "vitest";
import { blocksOf, markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";

const contentsOf = async (server, slug) => (await blocksOf(server, slug)).map(({ content }) => content);

test("an action that would touch an unexpected article is refused, and names all that it touches", async () => {
  const server = await startServer();
  const [shared, next] = await sharedPair(server, { public: false, title: "Bee" });
  const before = await blocksOf(server, "a");
  const target = { slug: "a", ...pin(shared) };
  for (const [action, args] of Object.entries({
    edit: { content: "Other words." },
    split: { split_at: 16 },
    isolate: { selected_text: "Then restart it." },
    merge: { next_hash: next.content_hash },
    copy: {},
  })) {
    expect(
      await post(server, action, { ...target, ...args, expected_articles: ["a"] }),
      action,
    ).toMatchObject({
      error: "STALE",
      reaches: [
        { slug: "a", public: true },
        { slug: "b", title: "Bee", public: false },
      ],
    });
  }
  expect(await blocksOf(server, "a")).toEqual(before);
  succeeded(
    await post(server, "edit", { ...target, content: "New.", expected_articles: ["a", "b", "gone"] }),
  );
  expect(await markdownOf(server, "b")).toContain("New.");
});

test("with divide, several paragraphs become several blocks, unless they were merged on purpose", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server);
  const edit = { ...pin(shared), content: "One.\n\n\nTwo.\n", divide: true };
  expect(await post(server, "edit", edit)).toMatchObject({ current_version: 2, new_blocks: [{}] });
  expect(await contentsOf(server, "b")).toEqual(["Before an upgrade.", "One.", "Two."]);
  const content = "## Head\n\nBody.\n\n```\na\n\nb\n```";
  succeeded(await post(server, "insert", { slug: "a", position: 3, content, divide: true }));
  expect(await markdownOf(server, "a")).toBe(`One.\n\n\nTwo.\n\nCheck the logs.\n\n${content}\n`);
  const blocks = await blocksOf(server, "a");
  expect(blocks.slice(3).map((block) => block.content)).toEqual(["## Head\n\nBody.", "```\na\n\nb\n```"]);

  const merged = await post(server, "merge", {
    slug: "a",
    ...pin(blocks[1]),
    next_hash: blocks[2].content_hash,
  });
  succeeded(await post(server, "edit", { ...pin(merged), content: "Two!\n\nCheck the logs.", divide: true }));
  expect((await contentsOf(server, "a"))[1]).toBe("Two!\n\nCheck the logs.");
});

test("an edit in a private article gives a public holder its images only with publish, and no other's", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server, { public: false });
  await putArticle(server, "c", "Third.\n", { public: false });
  succeeded(await post(server, "reuse", { slug: "c", ...pin(shared), position: 0 }));
  const base64 = "R0lGODlhAQABAAAAACw=";
  await server.result("ARTICLE_IMAGE_PUT", { slug: "b", path: "b.gif", base64 });
  await server.result("ARTICLE_IMAGE_PUT", { slug: "c", path: "c.gif", base64 });
  const shown = async () => (await server.keyless.get("/api/articles/a")).images.map(({ path }) => path);
  const content = "![](b.gif)";
  const first = succeeded(await post(server, "edit", { slug: "b", ...pin(shared), content }));
  expect(await shown()).toEqual([]);
  succeeded(
    await post(server, "edit", { slug: "b", ...pin(first), content: `${content} ![](c.gif)`, publish: true }),
  );
  expect(await shown()).toEqual(["b.gif"]);
});

test("a page stores an image of the largest size under a name of its own, which no reader gets until the text shows it", async () => {
  const server = await startServer();
  await putArticle(server, "a", "Text.\n");
  const { image_bytes } = (await server.get("/api/blocks")).limits;
  const store = (client, size) => {
    const base64 = Buffer.concat([Buffer.from("GIF89a"), Buffer.alloc(size - 6)]).toString("base64");
    return client.request("POST", "/console/actions/article-image", {
      slug: "a",
      name: "../Zoë [1].png",
      base64,
    });
  };
  const { markdown } = (await store(server, image_bytes)).set;
  expect(markdown).toMatch(/^!\[Zoë 1\]\(images\/zoë-1-[\da-f]{16}\.gif\)$/);
  expect((await store(server, 20)).set.markdown).not.toBe(markdown);
  expect((await store(server.keyless, 30)).set).toBeUndefined();

  const path = encodeURIComponent(markdown.slice(markdown.indexOf("(") + 1, -1));
  const { token } = await server.result("ARTICLE_INVITE", { slug: "a" });
  const statuses = () =>
    Promise.all(
      [{}, { authorization: `Bearer ${token}` }].map(async (headers) => {
        const response = await fetch(`${server.url}/a/a/images/${path}`, { headers });
        await response.arrayBuffer();
        return response.status;
      }),
    );
  expect(await statuses()).toEqual([404, 404]);
  succeeded(await post(server, "insert", { slug: "a", position: 0, content: markdown }));
  expect(await statuses()).toEqual([200, 200]);
});
