import { expect, test } from "vitest";
import { DIALECTS } from "../../src/kernel/store/migrate.js";
import { feedbackAuthors } from "../../src/kernel/store/migrations/0027-feedback-authors.js";
import { blocksOf, pin, post, putArticle, succeeded } from "../support/articles.js";
import { clientOf } from "../support/client.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

async function ballot() {
  const server = await startServer({ trustProxy: ["127.0.0.1"] });
  const [block] = (await putArticle(server, "a", "Drain the node.\n")).blocks;
  return {
    server,
    block,
    vote: async (client, verdict, more) =>
      succeeded(await post(client, "verdict", { block_id: block.block_id, verdict, ...more })),
    from: (address) => clientOf(server.url, { "x-forwarded-for": address }),
    said: (client) => client.get(`/api/blocks/block/${block.block_id}/comments`),
    async tally() {
      const [{ verdicts }] = await blocksOf(server, "a");
      return Object.fromEntries(Object.entries(verdicts).filter(([, count]) => count > 0));
    },
    async invite(inviter = server) {
      const { token } = succeeded(await inviter.request("POST", "/api/articles/a/invite", {}));
      return async (verdict) =>
        succeeded(
          await server.keyless.get(`/web/run/BLOCK_VERDICT?body=${block.block_id}|${verdict}&share=${token}`),
        );
    },
    paste: async (actor, ...votes) => {
      const text = votes.map((vote) => `[BLOCK_VERDICT]${block.block_id}|${vote}[/BLOCK_VERDICT]`).join("\n");
      return succeeded(await server.request("POST", "/api/articles/a/answers", { text, actor }));
    },
  };
}

test("a visitor is a network, whatever name is typed, and its address is kept nowhere", async () => {
  const { server, block, vote, from, said, tally } = await ballot();
  await Promise.all(["Ada", "Bo", "Cy"].map((actor) => vote(from("203.0.113.7"), "positive", { actor })));
  await vote(from("2001:db8:1:2::1"), "positive");
  await vote(from("2001:db8:1:2:ffff::9"), "edit");
  await vote(from("2001:db8:1:3::1"), "delete");
  expect(await tally()).toEqual({ positive: 1, edit: 1, delete: 1 });
  expect(await said(from("2001:db8:1:2::77"))).toMatchObject({ total: 3, own_verdict: { verdict: "edit" } });
  expect(await said(from("203.0.113.8"))).not.toHaveProperty("own_verdict");

  succeeded(await post(server, "edit", { ...pin(block), content: "Drain it." }));
  expect(await said(from("203.0.113.7"))).not.toHaveProperty("own_verdict");
  const { receipt } = await vote(from("203.0.113.7"), "negative");
  expect(await tally()).toEqual({ negative: 1 });
  const stored = await runSql(server.storage, "select * from block_feedback");
  const authors = [...new Set(stored.map(({ author }) => author))];
  expect(authors).toHaveLength(4);
  expect(JSON.stringify(stored)).not.toMatch(/203\.0|2001:/);
  for (const path of [`/api/receipts/${receipt}`, "/api/blocks/inbox?state=all", "/api/work/audit"]) {
    const { text } = succeeded(await server.get(path)).http;
    for (const secret of ["203.0.113", "2001:db8", ...authors]) expect(text).not.toContain(secret);
  }
});

test("the owner, a family of tokens, an invitation and a pasted model each count once", async () => {
  const { server, vote, said, tally, invite, paste } = await ballot();
  const first = await vote(server, "negative", { note: "Wrong." });
  const second = await vote(server, "positive", { actor: "someone else" });
  expect(await vote(server, "positive", { actor: "someone else" })).toMatchObject({
    id: second.id,
    repeated: true,
  });
  expect(await tally()).toEqual({ positive: 1 });
  expect((await server.get("/api/blocks/inbox?state=replaced")).blocks[0].items).toMatchObject([
    { body: "Wrong." },
  ]);
  expect(await post(server, `inbox/${first.id}/resolve`, { undo: true })).toMatchObject({ error: "STALE" });

  const parent = await mint(server, "pfx:BLOCK_ row:ARTICLE_INVITE");
  await vote(parent, "negative");
  await vote(await mint(parent, "pfx:BLOCK_"), "edit");
  expect(await tally()).toEqual({ positive: 1, edit: 1 });
  expect((await said(parent)).own_verdict.verdict).toBe("edit");

  const open = await invite(parent);
  for (const verdict of ["delete", "negative", "delete", "delete"]) await open(verdict);
  expect(await tally()).toEqual({ positive: 1, edit: 1, delete: 1 });

  await paste("Model", "positive|Good.|One", "negative|Bad.|Two");
  await paste("MODEL", "edit|Vague.", "negative|No.|Three");
  expect(await tally()).toEqual({ positive: 1, edit: 1, delete: 1, negative: 1 });
  await paste("Another", "negative");
  expect((await tally()).negative).toBe(2);
  for (const note of ["One.", "Two.", "One."]) await paste(undefined, "edit|At first.", `delete|${note}`);
  expect(await tally()).toEqual({ positive: 1, edit: 1, delete: 3, negative: 2 });
});

test("votes that an older server stored all stay, and a known voter's next replaces them", async () => {
  const { server, block, vote, tally, invite, paste } = await ballot();
  const child = await mint(await mint(server, "pfx:BLOCK_"), "pfx:BLOCK_");
  const open = await invite();
  const everyone = async (verdict) => {
    for (const client of [server, child, server.keyless]) await vote(client, verdict);
    await open(verdict);
    await paste("Model", verdict);
  };
  await everyone("positive");
  await everyone("negative");
  succeeded(await post(child, "suggest", { article_slug: "a", ...pin(block), kind: "delete" }));
  for (const statement of [
    "update block_feedback set state = 'open', author = null",
    "drop index feedback_by_author",
    // All but the statement that adds the column.
    ...feedbackAuthors(DIALECTS.sqlite).slice(1),
  ])
    await runSql(server.storage, statement);
  expect(await tally()).toEqual({ positive: 5, negative: 5 });
  await everyone("edit");
  expect(await tally()).toEqual({ positive: 1, negative: 1, edit: 5 });
  expect((await child.get("/api/blocks/own-proposals")).proposals).toMatchObject([{ kind: "delete" }]);
});
