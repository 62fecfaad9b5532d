import { expect, onTestFinished, test } from "vitest";
import { divide } from "../../src/features/articles/markdown/divide.js";
import { imagePaths, render } from "../../src/features/articles/markdown/render.js";
import { createMarkdown } from "../../src/hosts/node/markdown/markdown.js";

const rendered = (text, options = {}) => render(divide(text), options);
const htmlOf = (text, options) =>
  rendered(text, options)
    .map(({ html }) => html)
    .join("");

test("definitions and footnotes are in force across blocks", () => {
  const [first, , note] = rendered("See [Docs], [none].[^Ünï]\n\n[docs]: /d\n\n[^ünï]: A note.\n");
  expect(first.html).toBe(
    '<p>See <a href="/d">Docs</a>, [none].<sup><a href="#user-content-fn-1">1</a></sup></p>',
  );
  expect(note.html).toMatch(/id="user-content-fn-1".*A note/);
});

test.each([
  "<script>alert(1)</script>",
  "<img src=x onerror=alert(1)>",
  "[a](javascript:alert(1))",
  "[a]\n\n[a]: javascript:x",
  '<iframe src="/x"></iframe>',
  '<form action="/x"><button>b</button></form>',
  '<p style="color:red" class="toolbar" data-action="delete">a</p>',
  "<svg onload=alert(1)>",
  "::: tip <script>\na\n:::",
  "---\na: <script>\n---",
  "<style>*{}</style>",
])("%j is made harmless", (text) => {
  expect(htmlOf(text)).not.toMatch(
    /<(?:script|iframe|form|button|svg|style)|onerror|href="javascript|style=|toolbar|data-action/,
  );
});

test("ids are prefixed and distinct, and links within the page reach them", () => {
  const html = htmlOf(
    '# Set up\n\n[a](#set-up)\n\n# Set up\n\n<p id="set-up" name="cookie">b</p>\n\n# Other {#mine}',
  );
  expect([...html.matchAll(/(?:id|name|href)="#?user-content-([^"]*)"/g)].map((match) => match[1])).toEqual([
    "set-up",
    "set-up",
    "set-up-1",
    "set-up-2",
    "cookie",
    "mine",
  ]);
});

test.each([
  [
    "::: warning Mind\n- a\n:::",
    /^<div class="callout callout-warning">\s*<p class="callout-title">Mind<\/p>\s*<ul>/,
  ],
  ["::: details\na\n:::", /<summary>Details<\/summary>/],
  ["> [!NOTE]\n> Text", /callout-note">\s*<p class="callout-title">Note<\/p>\s*<p>Text/],
  ["$a_1$ costs $5 or **so** $10", /math-inline">a_1<\/code> costs \$5 or <strong>so<\/strong> \$10/],
  ["1. One.\n1. Two.\n1. Three.", /<ol start="3">\s*<li>Three/],
  ["\uFEFF# Title", /^<h1/],
  ["</div></main>text", /^text$/],
])("%j is shown", (text, expected) => expect(htmlOf(text)).toMatch(expected));

test("relative images are listed, and shown from the given base", () => {
  const text =
    '![a](img/a%20b.png?v=1) ![r] ![x](https://x.example/x.png) `![c](c.png)`\n\n<img src="h.png">\n\n[r]: ../r.png';
  expect(imagePaths(text)).toEqual(["img/a b.png", "../r.png", "h.png"]);
  expect(htmlOf(text, { imageBase: "/i/" })).toContain('src="/i/img%2Fa%20b.png"');
});

test("text built to be slow is cut off or shown plain, while other callers are served", async () => {
  const { markdown, close } = createMarkdown();
  onTestFinished(close);
  const slow = `<b>${"*a ".repeat(8000)}${"a_ ".repeat(8000)}${"[".repeat(8000)}${"](".repeat(8000)}`;
  const refused = markdown.checkContent(slow).catch((error) => error.details.rule);
  const page = markdown.render([{ content: slow, separator_after: "" }], {});
  expect(await Promise.race([refused, markdown.checkContent("Quick.\n")])).toBe("Quick.");
  expect(await refused).toBe("too_complex");
  expect((await page)[0].html).toMatch(/^<pre>&lt;b>/);
  expect(await markdown.divide("A\n\nB")).toHaveLength(2);
});
