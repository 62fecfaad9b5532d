import { expect, test } from "vitest";
import { blocksOf, markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { connectMcp } from "../support/mcp.js";
import { restart, secondNode, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const idsOf = (blocks) => blocks.map(({ block_id }) => block_id);

test("an article comes back byte for byte, and is replaced or deleted only under its hash", async () => {
  const server = await startServer({ limits: { article_bytes: 200 } });
  for (const markdown of [
    "",
    "\n\n",
    "\uFEFF# T\r\n\r\nOne.\r\n\r\n\r\nTwo \0 😀",
    "a | b\n-|-\n1\\|2 | 3\n",
  ]) {
    await putArticle(server, "a", markdown);
    expect((await server.keyless.get("/api/articles/a")).markdown).toBe(markdown);
  }
  const put = (body) => server.request("PUT", "/api/articles/a", { markdown: "New.", ...body });
  const { body_hash } = await server.get("/api/articles/a");
  expect(await put({})).toMatchObject({ error: "exists" });
  expect(await put({ expected_hash: "0" })).toMatchObject({ error: "STALE", current_hash: body_hash });
  expect(await put({ expected_hash: body_hash, markdown: "é".repeat(101) })).toMatchObject({
    limit: "article_bytes",
  });
  const [table] = await blocksOf(server, "a");
  expect(await post(server, "insert", { slug: "a", position: 0, content: "x".repeat(190) })).toMatchObject({
    limit: "article_bytes",
  });
  expect(await server.request("DELETE", "/api/articles/a?expected_hash=0")).toMatchObject({ error: "STALE" });
  succeeded(await server.request("DELETE", `/api/articles/a?expected_hash=${body_hash}`));
  expect((await server.get("/api/articles")).articles).toMatchObject([{ slug: "the-grammar" }]);
  expect(await server.get(`/api/blocks/block/${table.block_id}`)).toMatchObject({
    content: table.content,
    articles: [],
  });
});

test("putting again keeps identities and boundaries, and copies a changed shared block", async () => {
  const server = await startServer();
  const [shared, logs] = await sharedPair(server);
  const other = await markdownOf(server, "b");
  await post(server.keyless, "comment", { block_id: logs.block_id, body: "Which logs?" });
  const again = await putArticle(
    server,
    "a",
    "One thing. Another thing.\n\nDrain the node. Then reboot it.\n\nCheck the system logs.\n",
  );
  expect(again).toMatchObject({
    added: 1,
    edited: [logs.block_id],
    copied: [{ copied_from: shared.block_id }],
    removed: [],
  });
  expect(again.blocks[2]).toMatchObject({ block_id: logs.block_id, comment_count: 1, current_version: 2 });
  expect(await markdownOf(server, "b")).toBe(other);

  succeeded(await post(server, "split", { slug: "a", ...pin(again.blocks[0]), split_at: 11 }));
  const split = await blocksOf(server, "a");
  const longer = await putArticle(server, "a", `First of all.\n\n${await markdownOf(server, "a")}`);
  expect(idsOf(longer.blocks).slice(1)).toEqual(idsOf(split));
});

test("a shared edit says where it shows, and outdates what was said of the old words", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server);
  await post(server.keyless, "verdict", { block_id: shared.block_id, verdict: "edit" });
  const edit = await post(server, "edit", { ...pin(shared), content: "Cordon the node." });
  expect(edit.articles.map(({ slug }) => slug)).toEqual(["a", "b"]);
  expect(await markdownOf(server, "b")).toContain("Cordon the node.");
  expect(await post(server, "edit", { ...pin(shared), content: "Late." })).toMatchObject({
    error: "STALE",
    content: "Cordon the node.",
    current_hash: edit.content_hash,
  });
  succeeded(await post(server.keyless, "comment", { ...pin(shared), body: "I read the old one." }));
  const old = { version: 1, content_hash: shared.content_hash, outdated: true };
  expect(await server.keyless.get(`/api/blocks/block/${shared.block_id}/comments`)).toMatchObject({
    comments: [old],
    verdicts: [old],
  });
});

test("reuse brings definitions and images, and a visitor gets only the images that are shown", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(
    server,
    "a",
    "See [the docs][d] and ![a dot](dot.gif).\n\n[d]: https://example.com/d\n",
  );
  await putArticle(server, "b", "Start.\n");
  for (const path of ["dot.gif", "unused.gif"])
    await server.result("ARTICLE_IMAGE_PUT", { slug: "a", path, base64: "R0lGODlh" });
  succeeded(await post(server, "reuse", { slug: "b", ...pin(blocks[0]), position: 0 }));
  expect(await markdownOf(server, "b")).toContain("[d]: https://example.com/d");
  expect(await server.keyless.get("/api/articles/b/image?path=dot.gif")).toMatchObject({
    mime_type: "image/gif",
    base64: "R0lGODlh",
  });
  expect(await server.keyless.get("/api/articles/a/image?path=unused.gif")).toMatchObject({
    error: "not_found",
  });
  expect(
    await server.request("PUT", "/api/articles/a/image", { path: "x.html", base64: "R0lGODlh" }),
  ).toMatchObject({ error: "invalid" });
});

test("writers who race on one article all land, and on one block only one does", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(
    server,
    "a",
    [..."abcdefgh"].map((name) => `Old ${name}.`).join("\n\n"),
  );
  await Promise.all(
    blocks.map(async (block) =>
      succeeded(await post(server, "edit", { ...pin(block), content: `New ${block.position}.` })),
    ),
  );
  expect(await markdownOf(server, "a")).toBe(blocks.map(({ position }) => `New ${position}.`).join("\n\n"));
  const [first] = await blocksOf(server, "a");
  const answers = await Promise.all(
    [1, 2, 3].map((n) => post(server, "edit", { ...pin(first), content: `Mine ${n}.` })),
  );
  expect(answers.map(({ error }) => error).sort()).toEqual(["STALE", "STALE", undefined]);
});

test("a pfx:BLOCK_ token acts at every door, with receipts, and reaches no other family", async () => {
  const server = await startServer();
  const agent = await mint(server, "pfx:BLOCK_", { ttl: 600 });
  const mcp = await connectMcp(server, { headers: agent.headers });
  await putArticle(server, "a", "", { public: false });
  const args = (content) => ({ slug: "a", position: 0, content });
  const { receipt } = await post(agent, "insert", args("Bearer."));
  await post(server.keyless, "insert", { ...args("Body."), capability_token: agent.token });
  await mcp.callTool({ name: "BLOCK_INSERT", arguments: args("MCP.") });
  await agent.dispatch({ emit: "[BLOCK_INSERT]a|0|Tag.[/BLOCK_INSERT]" });
  await server.keyless.get(`/web/run/BLOCK_INSERT?body=a|0|Link.&share=${agent.token}`);
  await agent.dispatch({ replay: receipt });
  const failed = await post(agent, "insert", { ...args("Mended."), position: 99 });
  const repair = await agent.dispatch({
    key: "BLOCK_INSERT",
    args: args("Mended."),
    repairs: failed.receipt,
  });
  expect((await agent.get(`/api/receipts/${repair.receipt}`)).repairs).toBe(failed.receipt);
  expect((await blocksOf(agent, "a")).map(({ content }) => content).join(" ")).toBe(
    "Mended. Bearer. Link. Tag. MCP. Body. Bearer.",
  );
  for (const key of [
    "ARTICLE_GET",
    "ARTICLE_PUT",
    "ARTICLE_INVITE",
    "REVIEW_LIST",
    "REVIEW_ACCEPT",
    "OBJECT_READ",
  ])
    expect(await agent.dispatch({ key })).toMatchObject({ error: "scope_mismatch" });
  expect((await post(server.keyless, "insert", args("Keyless."))).http.status).toBe(401);
});

test("article: narrows a token and its children, and a shared block needs every holder", async () => {
  const server = await startServer();
  const [shared, own] = await sharedPair(server, { public: false });
  const [secret] = await blocksOf(server, "b");
  const parent = await mint(server, "pfx:BLOCK_ pfx:ARTICLE_ pfx:OBJECT_ article:a");
  for (const agent of [parent, await mint(parent, "act article:a article:b"), await mint(parent, "act")]) {
    for (const answer of [
      await post(agent, "edit", { ...pin(shared), content: "Mine." }),
      await post(agent, "split", { slug: "a", ...pin(shared), split_at: 16 }),
      await post(agent, "insert", { slug: "b", position: 0, content: "Mine." }),
      await agent.get("/api/blocks/article/b"),
      await agent.get("/api/objects/article:b"),
      await agent.request("PUT", "/api/articles/c", { markdown: "Mine." }),
      await agent.dispatch({
        key: "OBJECT_MUTATE",
        args: [`block:${shared.block_id}`, shared.content_hash, "Mine."],
      }),
    ])
      expect(answer).toMatchObject({ error: "scope_mismatch" });
    expect(await post(agent, "reuse", { slug: "a", ...pin(secret), position: 0 })).toMatchObject({
      error: "not_found",
    });
  }
  succeeded(await post(parent, "edit", { ...pin(own), content: "Mine." }));
  succeeded(
    await post(await mint(server, "pfx:BLOCK_ article:a article:b"), "edit", {
      ...pin(shared),
      content: "Ours.",
    }),
  );
});

test("nothing that was never public shows without a key", async () => {
  const server = await startServer({ openDirectory: false });
  const [block, kept] = (
    await putArticle(server, "hush", "The zebra password.\n\nA zebra stays.\n", { public: false })
  ).blocks;
  await post(server, "comment", { block_id: block.block_id, body: "Remove the zebra." });
  const edited = await post(server, "edit", { ...pin(block), content: "The harmless giraffe." });
  await putArticle(server, "open", "Hello.\n");
  succeeded(await post(server, "reuse", { slug: "open", ...pin(edited), position: 1, publish: true }));
  const at = `/api/blocks/block/${block.block_id}`;
  for (const path of [
    at,
    `${at}/history`,
    `${at}/comments`,
    "/api/blocks/article/open",
    "/api/articles",
    "/api/blocks/search?q=zebra giraffe",
  ])
    expect(succeeded(await server.keyless.get(path)).http.text, path).not.toMatch(/zebra|hush/);
  expect((await blocksOf(server.keyless, "open"))[1]).toMatchObject({ reference_count: 1, comment_count: 0 });
  expect(await server.get(`${at}/history`)).toMatchObject({ total: 2 });
  for (const answer of [
    await server.keyless.get("/api/articles/hush"),
    await server.keyless.get(`/api/blocks/block/${kept.block_id}`),
    await post(server.keyless, "comment", { block_id: kept.block_id, body: "Hi." }),
    await post(server.keyless, "suggest", {
      article_slug: "open",
      ...pin(kept),
      kind: "reuse",
      payload: { position: 0 },
    }),
  ])
    expect(answer).toMatchObject({ error: "not_found" });
});

test("search is ranked and follows changes, made on any node", async () => {
  const server = await startServer();
  const other = await secondNode(server);
  const found = async () =>
    (await other.keyless.get("/api/blocks/search?q=rotating certificates")).blocks.map(
      ({ content }) => content,
    );
  expect(await found()).toEqual([]);
  const { blocks } = await putArticle(
    server,
    "a",
    "Rotate the logs.\n\nRotate each certificate.\n\nDrink tea.\n",
  );
  expect(await found()).toEqual(["Rotate each certificate.", "Rotate the logs."]);
  await post(server, "delete", { slug: "a", ...pin(blocks[0]) });
  await post(server, "edit", { ...pin(blocks[1]), content: "Renew each certificate." });
  expect(await found()).toEqual(["Renew each certificate."]);
});

test("block: and article: are object paths, under the rights to their rows", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server);
  const path = `block:${shared.block_id}`;
  expect(await server.result("OBJECT_READ", path)).toMatchObject({ current_hash: shared.content_hash });
  await server.result("OBJECT_PATCH", [path, shared.content_hash, "Drain", "Empty"]);
  const { content, current_hash } = await server.result("OBJECT_READ", "article:b");
  expect(content).toContain("Empty the node.");
  await server.result("OBJECT_MUTATE", ["article:b", current_hash, "Gone.\n"]);
  expect(await markdownOf(server, "b")).toBe("Gone.\n");
  expect((await server.result("OBJECT_LIST", "article:")).total).toBe(3);
  const agent = await mint(server, "pfx:OBJECT_");
  expect(await agent.dispatch({ key: "OBJECT_READ", body: path })).toMatchObject({ error: "scope_mismatch" });
});

test("a second import keeps the edits made since, and reports lines that both changed", async () => {
  const server = await startServer();
  const bring = (markdown, more) => server.request("POST", "/api/articles/a/import", { markdown, ...more });
  expect(await bring("One.\n\nTwo.\n\nThree.\n")).toMatchObject({ created: true, public: false });
  const blocks = await blocksOf(server, "a");
  await post(server, "edit", { ...pin(blocks[0]), content: "One, edited." });
  expect(await bring("One.\n\nTwo.\n\nThree.\n")).toMatchObject({ changed: false, kept_edits: true });
  expect(await bring("One.\n\nTwo.\n\nThree, filed.\n")).toMatchObject({ conflicts: [] });
  expect((await bring("One, filed.\n\nTwo, filed.\n\nThree, filed.\n")).conflicts).toEqual([
    { line: 1, file: "One, filed.\n", article: "One, edited.\n" },
  ]);
  expect(await markdownOf(server, "a")).toBe("One, edited.\n\nTwo, filed.\n\nThree, filed.\n");
  expect(idsOf(await blocksOf(server, "a"))).toEqual(idsOf(blocks));
  await bring("Only this.\n", { overwrite: true });
  expect(await markdownOf(server, "a")).toBe("Only this.\n");
  expect(await server.request("POST", "/api/articles/the-grammar/import", { markdown: "x" })).toMatchObject({
    error: "exists",
  });
});

test("the shipped article is divided by the rules, and is added once", async () => {
  const first = await startServer();
  const { markdown, body_hash } = await first.keyless.get("/api/articles/the-grammar");
  const contents = (blocks) => blocks.map(({ content }) => content);
  expect(contents((await putArticle(first, "twin", markdown)).blocks)).toEqual(
    contents(await blocksOf(first, "the-grammar")),
  );
  await first.result("ARTICLE_DELETE", ["the-grammar", body_hash]);
  await first.close();
  expect(await (await startServer(first.storage)).get("/api/articles/the-grammar")).toMatchObject({
    error: "not_found",
  });
});

test("pieces of a paragraph keep their ids when another piece is edited, if the cuts are still legal", async () => {
  const server = await startServer();
  const [one, two, three] = ["Drain the node first.", "Restart it afterwards.", "Then tell the team."];
  const cases = [
    [
      [one, two, "Then tell the crew."],
      [0, 1, 2],
    ],
    [
      [one, "Restart it later.", three],
      [0, 1, 2],
    ],
    [
      ["Drain the host first.", two, "Then tell the crew."],
      [0, 1, 2],
    ],
    [
      [one, three],
      [0, 2],
    ],
    [
      [one, `*${two} Then* tell the team.`],
      [0, expect.any(Number)],
    ],
  ];
  for (const [index, [contents, origins]] of cases.entries()) {
    const slug = `case-${index}`;
    const [whole] = (await putArticle(server, slug, `${one} ${two} ${three}\n`)).blocks;
    succeeded(await post(server, "isolate", { slug, ...pin(whole), selected_text: two }));
    const before = idsOf(await blocksOf(server, slug));
    const { blocks } = await putArticle(server, slug, `${contents.join(" ")}\n`);
    expect(blocks.map(({ content }) => content)).toEqual(contents);
    expect(idsOf(blocks).map((id) => before.indexOf(id))).toEqual(origins);
  }
});

test("an edited block keeps its id in an unspaced script, and among many new blocks", async () => {
  const server = await startServer();
  const added = (count) => Array.from({ length: count }, (_, index) => `Filler ${index}.\n\n`).join("");
  const [old, edited] = ["Drain the node first.\n\n", "Drain the host first.\n\n"];
  const cases = [
    ["先排空节点然后重新启动服务器。\n", "先排空节点然后重新启动数据库服务器。\n\n另起一段。\n", 0],
    [old, added(21) + edited, 21],
    [old, added(30) + edited + added(30), 30],
    [old, added(300) + edited, 300],
  ];
  for (const [index, [first, second, position]] of cases.entries()) {
    const [{ block_id }] = (await putArticle(server, `case-${index}`, first)).blocks;
    expect((await putArticle(server, `case-${index}`, second)).blocks[position].block_id).toBe(block_id);
  }
});

test("a numbered list starts where it did, whichever item comes first", async () => {
  const server = await startServer();
  const list = "1. One.\n2. Two.\n3. Three.\n";
  const cases = [
    [list, "move", 2, { after: "" }, "1. Three.\n1. One.\n2. Two.\n"],
    [list, "move", 0, { to_position: 2 }, "1. Two.\n3. Three.\n1. One.\n"],
    [list, "delete", 0, {}, "1. Two.\n3. Three.\n"],
    ["9. Nine.\n10. Ten.\n    More.\n", "move", 1, { after: "" }, "9.  Ten.\n    More.\n9. Nine.\n"],
  ];
  for (const [index, [markdown, action, item, place, expected]] of cases.entries()) {
    const slug = `case-${index}`;
    const { blocks } = await putArticle(server, slug, markdown);
    succeeded(await post(server, action, { slug, ...pin(blocks[item]), ...place }));
    expect(await markdownOf(server, slug)).toBe(expected);
  }
  const page = (await server.keyless.get("/a/case-0")).http.text;
  expect(page.match(/<ol[^>]*>/g)).toEqual(["<ol>", '<ol start="2">', '<ol start="3">']);
});

test("an article or object that was written under a higher limit may change, but not grow", async () => {
  const first = await startServer();
  const { blocks } = await putArticle(first, "a", "One is long.\n\nTwo is long.\n\nThree is long.\n");
  await first.result("OBJECT_MUTATE", ["db:a", "new", "One is long, and so is two."]);
  const server = await restart(first, { limits: { article_bytes: 10, object_bytes: 10 } });

  const { body_hash } = await server.get("/api/articles/a");
  succeeded(await server.request("PATCH", "/api/articles/a", { public: false, expected_hash: body_hash }));
  succeeded(await post(server, "delete", { slug: "a", ...pin(blocks[0]) }));
  await putArticle(server, "a", "Two is long.\n\nThree.\n");
  expect(await post(server, "insert", { slug: "a", position: 0, content: "x" })).toMatchObject({
    limit: "article_bytes",
  });

  const patch = async (find, replace) => {
    const { current_hash } = await server.result("OBJECT_READ", ["db:a"]);
    return server.dispatch({ key: "OBJECT_PATCH", args: ["db:a", current_hash, find, replace] });
  };
  succeeded(await patch("two", "2"));
  expect(await patch("2", "two")).toMatchObject({ limit: "object_bytes" });
});
