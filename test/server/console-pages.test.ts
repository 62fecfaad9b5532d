import { expect, test } from "vitest";
import { pin, post, putArticle, succeeded } from "../support/articles.js";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

test("a row's history names who edited it, even when the edit was undone before anyone looked", async () => {
  const server = await startServer();
  const agent = await mint(server, "act row:DIR_PUT row:DIR_PATCH", { name: "Night agent" });
  const row = { type: "http", target: "GET https://shop.example/items", content: block({}) };
  let { hash } = await agent.result("DIR_PUT", { ...row, key: "SHOP" });
  await server.putRow({ ...row, key: "SHOP_OTHER" });
  const history = async () => (await server.get("/console/directory/SHOP/history")).http.text;
  const patch = async (client, tier) => {
    ({ hash } = await client.result("DIR_PATCH", { key: "SHOP", expected_hash: hash, tier }));
  };
  expect(await history()).toContain("Created.");
  await patch(agent, "deep");
  await patch(agent, "standard");
  await patch(server, "core");
  await patch(server, "core");
  const page = await history();
  expect(page.match(/(?<=Version \d .{0,40}by )(?:owner|Night agent)/g).join()).toBe(
    "owner,Night agent,Night agent,Night agent",
  );
});

test("a proposal for an article that has been deleted does not break the inbox", async () => {
  const server = await startServer();
  const { blocks, body_hash } = await putArticle(server, "a", "One.\n\nTwo.\n");
  const proposal = { article_slug: "a", ...pin(blocks[0]), kind: "move", payload: { to_position: 1 } };
  succeeded(await post(server, "suggest", proposal));
  await server.result("ARTICLE_DELETE", ["a", body_hash]);
  for (const address of ["/inbox", "/console/inbox"])
    expect((await server.get(address)).http).toMatchObject({
      status: 200,
      text: expect.stringContaining("Its article has been deleted."),
    });
});

test("the pages of a long line do not cut a character in two", async () => {
  const server = await startServer();
  await server.result("OBJECT_MUTATE", ["db:faces", "new", `x${"😀".repeat(15_000)}`]);
  const address = "/console/objects/content?path=db:faces";
  const first = (await server.get(address)).http.text;
  const second = (await server.get(`${address}&${/cursor=\d+/.exec(first)}`)).http.text;
  expect((first + second).match(/😀/gu)).toHaveLength(15_000);
});
