// A public page's action is one more way in for a stranger, so it is held to all that the keyless routes are.
import { expect, test } from "vitest";
import { putArticle } from "../support/articles.js";
import { clientOf } from "../support/client.js";
import { restart, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const ACTIONS = "/console/actions";

async function start(settings = {}) {
  const server = await startServer(settings);
  const [{ block_id, content_hash }] = (await putArticle(server, "post", "One claim.\n")).blocks;
  const about = { article_slug: "post", slug: "post", block_id, expected_hash: content_hash };
  return {
    server,
    comment: (body, headers = {}, at = server) =>
      at.keyless.request("POST", `${ACTIONS}/block-comment`, { ...about, body }, headers),
    comments: async (at = server) =>
      (await at.result("BLOCK_COMMENTS", { block_id })).comments.map(({ body }) => body),
  };
}

test("a visitor's write is made once for its key: at the same time, after a restart, and when it differs", async () => {
  const { server, comment, comments } = await start();
  const key = { "idempotency-key": "one" };
  const answers = await Promise.all([1, 2, 3, 4].map(() => comment("Agreed.", key)));
  expect(answers.map(({ notice }) => notice)).toEqual(Array(4).fill("Your comment is posted."));
  const again = await restart(server);
  expect(await comment("Agreed.", key, again)).toMatchObject({ notice: "Your comment is posted." });
  expect((await comment("Reworded.", key, again)).problem.message).toContain("did reach the server");
  expect(await comments(again)).toEqual(["Agreed."]);
  await comment("Reworded.", { "idempotency-key": "two" }, again);
  expect(await comments(again)).toEqual(["Agreed.", "Reworded."]);
});

test("a visitor's refused write leaves its key free, and counts against the limit a minute", async () => {
  const { comment, comments } = await start({ limits: { keyless_writes_per_minute: 2 } });
  const key = { "idempotency-key": "one" };
  expect((await comment("", key)).problem.field).toBe("body");
  await comment("First.", key);
  expect((await comment("Second.", { "idempotency-key": "two" })).problem.message).toMatch(
    /Wait \d+ seconds/,
  );
  expect(await comments()).toEqual(["First."]);
});

test("a visitor's action keeps the limits on size, origin and storage, and reaches no other", async () => {
  const { server, comment, comments } = await start({ limits: { visitor_bytes_per_day: 500 } });
  expect((await comment("x".repeat(300_000))).http.status).toBe(413);
  expect((await comment("Forged.", { origin: "https://elsewhere.example" })).http.status).toBe(403);
  await comment("Fits.");
  expect((await comment("Too much.")).problem.message).toContain("allowance");
  expect(await comments()).toEqual(["Fits."]);
  // The first needs no row at all, and is still the console's.
  for (const name of ["inbox-review", "vault-set", "no-such-action"])
    expect((await server.keyless.request("POST", `${ACTIONS}/${name}`, {})).http.status, name).toBe(401);
  expect((await server.keyless.request("POST", `${ACTIONS}/block-undo`, {})).problem.message).toContain(
    "not signed in",
  );
});

test("a suggestion's preview counts as the suggestion would, and a token that cannot suggest is a visitor", async () => {
  const { server } = await start({ limits: { keyless_writes_per_minute: 2 } });
  const preview = (client, content = "*New.*") =>
    client.request("POST", `${ACTIONS}/block-suggest`, { slug: "post", choice: "preview", content });
  const narrow = await mint(server, "row:ECHO");
  expect((await preview(narrow, "x".repeat(32_001))).problem.message).toContain("at most");
  expect((await preview(server.keyless)).show).toContain("<em>New.</em>");
  const { token } = await server.result("ARTICLE_INVITE", { slug: "post" });
  const invited = clientOf(server.url, { authorization: `Bearer ${token}` });
  for (const _ of [1, 2]) expect((await preview(invited)).show).toContain("<em>New.</em>");
  for (const client of [server.keyless, narrow, invited])
    expect((await preview(client)).problem.message).toMatch(/Wait \d+ seconds/);
});
