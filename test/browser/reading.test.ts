import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { slug as githubSlug } from "github-slugger";
import { expect, it } from "vitest";
import { slugOf } from "../../src/features/articles/file-names.js";
import { seriousFindings, useBrowser } from "../support/browser.js";
import { realData } from "../support/openapi-directory.js";
import { startServer } from "../support/server.js";

const open = useBrowser();
const PHONE = { viewport: { width: 390, height: 700 } };
const FILLER = "Some words that take up room.\n\n".repeat(25);

const NOTES = String.raw`---
title: Notes on models
---

See [the model](#Pixel-RNN), [the setup](../setup/other.md#Second-Part) and [the docs][docs].[^b][^a]

[^a]: Cited second.

[^b]: Cited first.

[docs]: https://docs.example/hidden-address

It costs $5 or $10, while $x_i^2$ is small and $\frac{1}{$ is broken.

$$
p(x) = ${"a_i + ".repeat(30)} \sum_i b \tag{1}
$$

~~~rust
fn a_name_that_is_long(first_argument: &str, second_argument: usize) -> Result<String, Error> {}
~~~

|${" Heading |".repeat(9)}
|${"---|".repeat(9)}
|${" unbroken |".repeat(9)}

> [!WARNING]
> Mind this.

${FILLER}## Pixel RNN

${FILLER}`;

const bring = (server, file, markdown) =>
  server.result("ARTICLE_IMPORT", { slug: slugOf(file), file, markdown, public: true });

async function startWithNotes() {
  const server = await startServer();
  await bring(server, "guide/notes.md", NOTES);
  await bring(server, "setup/other.md", `# Other\n\n${FILLER}## Second part\n\n${FILLER}`);
  return server;
}

const expectInView = (locator) =>
  expect
    .poll(() =>
      locator.evaluate((element) => {
        const { top, bottom } = element.getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight;
      }),
    )
    .toBe(true);

const pageWidth = (page) => page.evaluate(() => document.documentElement.scrollWidth);

it("shows math, coloured code and wide tables on a phone, each scrolling by itself", async () => {
  const page = await open(await startWithNotes(), "/a/guide-notes", PHONE);
  expect(await page.locator("h1").allTextContents()).toEqual(["Notes on models"]);
  const text = await page.locator("article").innerText();
  expect(text).toContain("It costs $5 or $10, while");
  expect(text).not.toMatch(/x_i|\\sum|hidden-address|\[!/);
  expect(await page.locator(".math-error").allTextContents()).toEqual(["\\frac{1}{"]);
  await expect
    .poll(() =>
      page.evaluate(() =>
        [...document.fonts]
          .filter(({ status }) => status === "loaded")
          .map(({ family }) => family)
          .join(),
      ),
    )
    .toContain("STIX Two Math");

  expect(await pageWidth(page)).toBe(390);
  for (const wide of [".math-display", "pre:has(.language-rust)", "table"])
    expect(await page.locator(wide).evaluate((box) => box.scrollWidth > box.clientWidth), wide).toBe(true);
  const start = await page.locator(".math-display mi").first().boundingBox();
  expect(start.x).toBeGreaterThan(0);
  expect(start.x).toBeLessThan(100);
  const lines = await page
    .locator("code.language-rust")
    .evaluate((code) => new Set([...code.getClientRects()].map(({ top }) => top)).size);
  expect(lines).toBe(1);
  const colourOf = (selector) =>
    page
      .locator(selector)
      .first()
      .evaluate((element) => getComputedStyle(element).color);
  expect(await colourOf(".hljs-keyword")).not.toBe(await colourOf("code.language-rust"));
  expect(await seriousFindings(page)).toEqual([]);
});

it("leads to footnotes and back, to headings, to other articles, and to the blocks that show nothing", async () => {
  const server = await startWithNotes();
  const page = await open(server, "/a/guide-notes", PHONE);
  expect(await page.locator("p:has(.citation)").innerText()).toMatch(/the docs\.\[1\]\[2\]$/);
  await page.locator(".citation").first().click();
  expect(await page.locator(".footnotes li:target").innerText()).toContain("Cited first.");
  await expectInView(page.locator(".footnotes li:target"));
  await page.locator("li:target .way-back").click();
  await expectInView(page.locator(".citation:target"));

  const heading = page.getByRole("heading", { name: "Pixel RNN", exact: true });
  await page.getByRole("link", { name: "the model" }).click();
  await expectInView(heading);
  const address = page.url();
  await page.keyboard.press("Tab");
  const permalink = heading.getByRole("link", { name: "Permalink" });
  expect(
    await permalink.evaluate((link) => [link.href, link.matches(":focus"), getComputedStyle(link).opacity]),
  ).toEqual([address, true, "1"]);

  await page.getByRole("link", { name: "the setup" }).click();
  await page.waitForURL("**/a/setup-other#*");
  await expectInView(page.getByRole("heading", { name: "Second part" }));

  await page.goto(`${server.url}/a/guide-notes#Pixel-RNN`);
  await expectInView(heading);

  await page.getByRole("link", { name: "Footnote 2: comment or change" }).click();
  await page.locator(".prose", { hasText: "[^a]: Cited second." }).waitFor();
  await page.goBack();
  await page.getByText("1 block in the source only").click();
  await page.getByRole("link", { name: "hidden-address" }).click();
  await page.locator(".prose", { hasText: "[docs]: https://docs.example" }).waitFor();
});

it.skipIf(!realData)(
  "shows real documents whole on a phone",
  { tags: ["real-data"], timeout: 240_000 },
  async () => {
    const server = await startServer();
    const folder = join(realData, "markdown");
    // Their images are not in the folder.
    const page = await open(server, "/a", { ...PHONE, refusals: [404] });
    for (const name of readdirSync(folder)) {
      const { slug } = await bring(server, name, readFileSync(join(folder, name), "utf8"));
      await page.goto(`${server.url}/a/${slug}`);
      const { prose, headings, dead } = await page.evaluate(() => {
        const all = (selector) => [...document.querySelectorAll(selector)];
        const dead = all('.prose a[href^="#"]')
          .map(({ hash }) => decodeURIComponent(hash.slice(1)))
          .filter((id) => !document.getElementById(id) && document.getElementsByName(id).length === 0);
        const copy = document.querySelector("article").cloneNode(true);
        for (const literal of copy.querySelectorAll("math, pre, code:not(.math-error)")) literal.remove();
        const headings = all(".prose :is(h1, h2, h3, h4, h5, h6)").map(({ textContent }) => textContent);
        return { prose: copy.textContent, headings, dead };
      });
      expect(prose.match(/\$\$|\$[^\s\d]|\\[a-z(]+|\[\^|\[![A-Z]|\]: http/g), name).toBeNull();
      const onGitHub = headings.map((text) => githubSlug(text));
      expect(
        dead.filter((id) => onGitHub.includes(id.toLowerCase())),
        name,
      ).toEqual([]);
      expect(await page.locator(".block > .prose > pre.source").count(), name).toBe(0);
      expect(await pageWidth(page), name).toBe(390);
    }
  },
);
