import { expect, test } from "vitest";
import { markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";

test.each([
  ["definitions", "Public claim.[^1]\n", "\n[^1]: HIDDENWORD\n"],
  ["images", "![A chart](chart.png)\n", ""],
])("accepting a reuse does not publish the %s of a source that is now private", async (_, text, added) => {
  const server = await startServer();
  const [block] = (await putArticle(server, "src", text)).blocks;
  await putArticle(server, "dst", "Target.\n");
  const proposal = { article_slug: "dst", ...pin(block), kind: "reuse", payload: { position: 1 } };
  const { id } = succeeded(await post(server.keyless, "suggest", proposal));
  await putArticle(server, "src", text + added, { public: false });
  expect(await post(server, `proposals/${id}/accept`)).toMatchObject({ error: "STALE" });
  expect(await markdownOf(server, "dst")).toBe("Target.\n");
  succeeded(await post(server, "reuse", { slug: "dst", ...pin(block), position: 1, publish: true }));
});

test("an insert cannot change a neighbour's link, but can define a reference that waits", async () => {
  const server = await startServer();
  await putArticle(server, "a", "See [the docs][docs].[^1]\n\n[docs]: https://good.example/\n");
  const insert = (content) => post(server, "insert", { slug: "a", position: 0, content });
  for (const content of ["My [x][docs].\n\n[docs]: /other", "[docs]: /other", "Mine.[^1]\n\n[^1]: My note."])
    expect(await insert(content), content).toMatchObject({ error: "invalid", rule: "label_clash" });
  succeeded(await insert("My [x][docs]."));
  succeeded(await insert("[^1]: The note."));
});

test.each([
  { from: true, to: true, own: "", expected: "\n[b]: /b\n" },
  { from: false, to: false, own: "", expected: "\n[b]: /b\n" },
  { from: false, to: true, own: "", expected: "" },
  { from: true, to: true, own: "\n[b]: /own\n", expected: "\n[b]: /own\n" },
  { from: true, to: true, own: "\nPlain [b].\n", expected: "\nPlain [b].\n" },
])("a shared edit brings definitions where it safely can: %j", async ({ from, to, own, expected }) => {
  const server = await startServer();
  const [shared] = await sharedPair(server);
  await putArticle(server, "a", `${shared.content}\n\n[b]: /b\n`, { public: from });
  await putArticle(server, "b", `${shared.content}\n${own}`, { public: to });
  succeeded(await post(server, "edit", { ...pin(shared), content: "See [b]." }));
  expect(await markdownOf(server, "a")).toBe("See [b].\n\n[b]: /b\n");
  expect(await markdownOf(server, "b")).toBe(`See [b].\n${expected}`);
});
