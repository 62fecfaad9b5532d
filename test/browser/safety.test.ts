import { describe, expect, it } from "vitest";
import { useBrowser } from "../support/browser.js";
import { GUIDE, openBlock, startWithArticles } from "../support/pages.js";
import { startUpstream } from "../support/upstream.js";

const open = useBrowser();
const HOSTILE = `"'></textarea></title><img id=bad src=x onerror=alert(1)>`;

describe("the pages", () => {
  it("show hostile text in every field as text", async () => {
    const server = await startWithArticles();
    const markdown = `Quoted \`${HOSTILE}\` [link](javascript:alert(1))\n\n<script>alert(1)</script>\n\n<div class="panel" onclick="alert(1)" style="color:red">Raw</div>\n`;
    await server.put("odd", markdown, { title: HOSTILE });
    const [{ block_id, content_hash, content }] = await server.blocks("odd");
    const from = { block_id, expected_hash: content_hash, actor: HOSTILE };
    const edit = { article_slug: "odd", kind: "edit", payload: { content: `Now \`${HOSTILE}\`` } };
    const { id } = await server.keyless.request("POST", "/api/blocks/comment", { ...from, body: HOSTILE });
    await server.keyless.request("POST", "/api/blocks/verdict", { ...from, verdict: "edit", note: HOSTILE });
    await server.keyless.request("POST", "/api/blocks/suggest", { ...from, ...edit, note: HOSTILE });
    await server.result("REVIEW_REPLY", { id, body: HOSTILE });
    const { url } = await server.result("ARTICLE_INVITE", { slug: "odd", name: HOSTILE });

    const page = await open(server, "/a/odd", { owner: true });
    expect(await page.title()).toBe(HOSTILE);
    const panel = await openBlock(page, "Quoted");
    expect(await panel.locator("li bdi, .words").allTextContents()).toSatisfy(
      (texts) => texts.filter((text) => text === HOSTILE).length === 5,
    );
    expect(await panel.getByLabel(/^Markdown/).inputValue()).toBe(content);
    const intruders = '#bad, main script, [onclick], [href^="javascript"], .prose .panel, .prose [style]';
    expect(await page.locator(intruders).count()).toBe(0);
    for (const path of ["/a", "/inbox", "/a/guide/reusable?q=quoted", url.slice(server.url.length)]) {
      await page.goto(server.url + path);
      expect(await page.locator("main").innerText(), path).toContain(HOSTILE);
      expect(await page.locator(intruders).count(), path).toBe(0);
    }
  });

  it("show an article's own SVG, and never run its script", async () => {
    const server = await startWithArticles();
    await server.put("drawn", "![A square](../art/a%20square.svg)\n");
    const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7" onload="this.id = `ran`"/>';
    await server.result("ARTICLE_IMAGE_PUT", {
      slug: "drawn",
      path: "../art/a square.svg",
      base64: btoa(svg),
    });
    const page = await open(server, "/a/drawn");
    const { src, naturalWidth } = await page
      .locator("img")
      .evaluate(({ src, naturalWidth }) => ({ src, naturalWidth }));
    expect(naturalWidth).toBe(7);
    const alone = await page.context().newPage();
    await alone.goto(src);
    expect(await alone.evaluate("document.documentElement.id")).toBe("");
  });

  it("refuse a form that another port's page posts with the owner's session", async () => {
    const server = await startWithArticles();
    const json = JSON.stringify({ ...server.shared, content: "Taken over" }).slice(0, -2);
    const other = await startUpstream((_request, response) =>
      response.setHeader("content-type", "text/html").end(
        `<link rel="icon" href="data:,"><form method="post" enctype="text/plain" action="${server.url}/api/blocks/edit">
<input name='${json}' value='"}'><button>Go</button></form>`,
      ),
    );
    const page = await open(server, "/inbox", { owner: true, refusals: [403, 404] });
    await page.goto(other.url);
    const [response] = await Promise.all([page.waitForResponse("**/edit"), page.getByRole("button").click()]);
    expect(await response.request().headerValue("cookie")).toContain("grammar_session=");
    expect(response.status()).toBe(403);
    expect(await server.text("guide")).toBe(GUIDE);
  });
});
