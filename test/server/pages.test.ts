import { describe, expect, it } from "vitest";
import { startWithArticles } from "../support/pages.js";

describe("pages over HTTP", () => {
  it("keep private articles and the inbox from visitors", async () => {
    const server = await startWithArticles();
    await server.put("secret", "The combination is known.\n", { public: false });
    await server.result("BLOCK_REUSE", { ...server.shared, slug: "secret", position: 0 });
    await server.result("ARTICLE_IMAGE_PUT", { slug: "secret", path: "a.svg", base64: btoa("<svg/>") });
    const [, { block_id }] = await server.blocks("secret");
    const statuses = {
      "/a/secret": 404,
      [`/a/secret/blocks/${block_id}`]: 404,
      "/a/secret/images/a.svg": 404,
      "/inbox": 401,
    };
    for (const [path, status] of Object.entries(statuses))
      expect(
        [(await server.keyless.get(path)).http.status, (await server.get(path)).http.status],
        path,
      ).toEqual([status, 200]);
    for (const path of [
      "/a",
      `/a/guide/blocks/${server.shared.block_id}`,
      "/a/guide/reusable?q=combination",
    ]) {
      expect((await server.get(path)).http.text, path).toContain("The secret");
      expect((await server.keyless.get(path)).http.text, path).not.toContain("The secret");
    }
  });

  it("send an article without its history or comments, under a strict policy", async () => {
    const server = await startWithArticles();
    await server.result("BLOCK_COMMENT", { ...server.shared, body: "Which ones?" });
    await server.result("BLOCK_EDIT", { ...server.shared, content: "Test the restore." });
    const { text, headers } = (await server.keyless.get("/a/guide")).http;
    expect(text).toContain("<p>Test the restore.</p>");
    expect(text).not.toMatch(/backups|Which ones/);
    expect(headers.get("content-security-policy")).toMatch(
      /^default-src 'none'; script-src 'self'; style-src 'self';/,
    );
    expect((await server.keyless.get("/assets/main.js")).http.status).toBe(200);
    expect((await server.keyless.get("/assets/..%2Fapp.js")).http.status).toBe(404);
  });

  it("keep an invitation out of caches, referrers and indexes, until it is revoked", async () => {
    const server = await startWithArticles();
    const { id, url } = await server.result("ARTICLE_INVITE", { slug: "guide" });
    const path = url.slice(server.url.length);
    const { text, headers } = (await server.keyless.get(path)).http;
    expect(text).toContain(`content_hash: ${server.shared.expected_hash}`);
    expect(Object.fromEntries(headers)).toMatchObject({
      "cache-control": "no-store",
      "referrer-policy": "no-referrer",
      "x-robots-tag": "noindex, nofollow",
    });
    await server.result("TOKEN_REVOKE", { id });
    expect((await server.keyless.get(path)).http.status).toBe(401);
  });
});
