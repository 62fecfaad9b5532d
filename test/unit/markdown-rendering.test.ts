import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { divide } from "../../src/features/articles/markdown/divide.js";
import { imagePaths } from "../../src/features/articles/markdown/render.js";
import { createMarkdown } from "../../src/hosts/node/markdown/markdown.js";
import { createRenderer } from "../support/rendering.js";

const pageOf = (text) => createRenderer().pageOf(divide(text));
const htmlOf = async (text) => (await pageOf(text)).blocks.map(({ html }) => html).join("");
const wordsOf = (html) => html.replace(/<[^>]*>/g, "");

test("definitions are in force across blocks, and show nothing themselves", async () => {
  const { blocks } = await pageOf(
    "See [Docs], [none].\n\n> [Two\n> lines] [STRASSE] [a\\]b]\n\n[docs]: /d\n[docs]: /later\n[two lines]: /t\n[straße]: /s\n[a\\]b]: /e\n",
  );
  expect(blocks[0].html).toBe('<p>See <a href="/d">Docs</a>, [none].</p>');
  expect(blocks[1].html.match(/(?<=href=")[^"]*/g)).toEqual(["/t", "/s", "/e"]);
  expect(blocks[2].html).toBe("");
});

test("footnotes are numbered as they are cited, with a way back to each citation", async () => {
  const { blocks, footnotes } = await pageOf(
    "[^b]: Bee.[^c]\n\n[^unused]: No.\n\nOne[^Ünï][^b] two[^ünï] [^none]\n\n[^ünï]: A note.\n\n[^c]: Sea.\n",
  );
  expect(blocks.map(({ html }) => wordsOf(html)).join("")).toBe("One[1][2] two[1] [^none]");
  expect(footnotes.map(({ html, block }) => [wordsOf(html).split(" ↩")[0], block])).toEqual([
    ["A note.", 3],
    ["Bee.[3]", 0],
    ["Sea.", 4],
  ]);
  expect(footnotes[0].html.match(/(?<=href="#)[^"]*/g)).toEqual(["citation-1-1", "citation-1-2"]);
});

const BLOCKS = [
  "# Title",
  "## Title\n\nSee [the title](#Title-1).",
  "Uses [a] and [b][].",
  "![a] and a note.[^x]",
  "Two notes.[^y][^x]",
  "[a]: /one",
  "[a]: two.png 'Two'",
  "[b]: other.md#Part",
  "[^x]: First, with [b].",
  "[^x]: Another first.[^y]",
  "[^y]: ## Title",
  "1. An item.",
  "7. Item [a].",
  "- A bullet.",
  "Plain words",
  "$x^2$ and `[a]`",
  "```js\nconst a = [b];\n```",
];

test("a page of kept blocks, after any edits, equals one that is rendered afresh", async () => {
  const piece = fc.record({
    content: fc.constantFrom(...BLOCKS),
    separator_after: fc.constantFrom("\n\n", "\n", " "),
  });
  const edit = fc.tuple(fc.nat(8), fc.nat(1), fc.array(piece, { maxLength: 3 }));
  const kept = createRenderer();
  await fc.assert(
    fc.asyncProperty(fc.array(edit, { minLength: 6, maxLength: 10 }), async (edits) => {
      const pieces = [];
      for (const [at, removed, added] of edits) {
        pieces.splice(at, removed, ...added);
        expect(await kept.pageOf(pieces)).toEqual(await createRenderer().pageOf(pieces));
      }
    }),
    { seed: 22, numRuns: 40 },
  );
});

test("an edit renders only its block, and those that use a definition which it changed", async () => {
  const { pageOf, sent } = createRenderer();
  const parsedFor = async (text) => {
    await pageOf(divide(text));
    return [...new Set(sent.splice(0))];
  };
  const text = "One [a].[^n]\n\nTwo.\n\n[a]: /a\n\n[^n]: Note.\n";
  await parsedFor(text);
  expect(await parsedFor(text.replace("Two", "Three"))).toEqual(["Three."]);
  expect(await parsedFor(text.replace("Note", "Remark"))).toEqual(["[^n]: Remark."]);
  expect(await parsedFor(text.replace("/a", "/b"))).toEqual(["[a]: /b", "One [a].[^n]"]);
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
  "$\\text{<script>}$",
  "$\\color{red}{a} \\rule{9em}{9em} \\begin{matrix}a\\end{matrix}$",
  "$\\href{javascript:x}{a}$",
  '$\\bad{"><svg>}$',
  "```html\n<script>alert(1)</script>\n```",
  '<sup data-footnote="<script>"></sup>',
  '# A {#"><svg>}\n\n[a](#"><svg>) [b](<x"\\><svg\\>.md>)',
])("%j is made harmless", async (text) => {
  expect(await htmlOf(text)).not.toMatch(
    /<(?:script|iframe|form|button|svg|style)|onerror|href="javascript|style=|toolbar|data-action/,
  );
});

test("a heading within a formula cannot carry markup out of its error's title", async () => {
  const html = await htmlOf(
    '<div><code class="language-math"><b>\\color{<h1></h1>&lt;form&gt;}</b></code></div>',
  );
  expect(html).toContain("&#x3C;form>");
  expect(html).not.toContain("<form");
});

test("ids are prefixed and distinct, and links within the page reach them", async () => {
  const html = await htmlOf(
    '# Set up\n\n[a](#Set-Up)\n\n# Set up\n\n<p id="set-up" name="cookie">b</p>\n\n# Other {#mine}',
  );
  expect(
    [...html.matchAll(/(?:id|name|<a href)="#?user-content-([^"]*)"/g)].map((match) => match[1]),
  ).toEqual(["set-up", "set-up", "set-up-1", "set-up-2", "cookie", "mine"]);
});

test.each([
  [
    "::: warning Mind\n- a\n:::",
    /^<div class="callout callout-warning">\s*<p class="callout-title">Mind<\/p>\s*<ul>/,
  ],
  ["::: details\na\n:::", /<summary>Details<\/summary>/],
  ["> [!NOTE]\n> Text", /callout-note">\s*<p class="callout-title">Note<\/p>\s*<p>Text/],
  ["$a_1$ costs $5 or **so** $10", /<msub>.*<\/math><\/span> costs \$5 or <strong>so<\/strong> \$10/],
  ["In $HOME/$USER, or $a:$b", /^<p>In \$HOME\/\$USER, or \$a:\$b<\/p>$/],
  ["$`a`$ and \\\\( b \\\\)", /^<p><span class="math-inline">.*<mi>a<\/mi>.* and <span.*<mi>b<\/mi>/],
  ["So\n$$a$$ holds", /<span class="math-display"><math display="block"/],
  ["$$ a +\nb\n$$", /^<div class="math-display">.*<mi>a<\/mi>.*<mi>b<\/mi>/s],
  ["```math\na\n```", /^<div class="math-display">/],
  ["$\\newcommand{\\sq}[1]{#1#1} \\sq a$", /<mi>a<\/mi><mi>a<\/mi>/],
  ["$\\frac{1}{$ and $b$", /^<p><code class="math-error" title="[^"]+">\\frac\{1\}\{<\/code> and <span/],
  ["$\\rule{9999em}{9999em}$", /width="20em" height="20em"/],
  ["```rust,ignore\nfn a() {}\n```", /<span class="hljs-keyword">fn<\/span>/],
  ["```unknown\nfn <a>\n```", /">fn &#x3C;a>\n<\/code>/],
  [
    "[a](../b/c%20d.md#Part) [e](/api/blocks)",
    /"\/a\/a\/link\?to=..%2Fb%2Fc%20d.md#user-content-part".*"\/api\/blocks"/,
  ],
  ["1. One.\n1. Two.\n1. Three.", /<ol start="3">\s*<li>Three/],
  ["\uFEFF# Title", /^<h1/],
  ["</div></main>text", /^text$/],
])("%j is shown", async (text, expected) => expect(await htmlOf(text)).toMatch(expected));

test.each([
  ["a macro that doubles its argument", "\\def\\a#1{\\a{#1#1}}\\a x"],
  ["definitions that double", `\\edef\\a{xx}${"\\edef\\a{\\a\\a}".repeat(40)}\\a`],
  ["commands that build twice", `${"\\llap{".repeat(30)}x${"}".repeat(30)}`],
  ["the same by another name", `\\let\\a\\cancelto${"\\a0{".repeat(30)}x${"}".repeat(30)}`],
  ["millions of columns", "\\begin{alignedat}{99999999}a\\end{alignedat}"],
  ["the same by a macro", "\\def\\e{alignedat}\\begin{\\e}{99999999}a\\end{\\e}"],
  ["short rows under a long one", `\\begin{matrix}${"a&".repeat(1200)}${"\\\\".repeat(1200)}\\end{matrix}`],
])("a formula with %s shows as its source", async (_name, tex) => {
  expect(await htmlOf(`$${tex}$`)).toMatch(
    /^<p><code class="math-error" title="(?:It expands too far|Too many expansions|An environment)/,
  );
});

test("honest formulas are within those bounds", async () => {
  const row = Array(12).fill("a_{ij}").join("&");
  for (const tex of [
    `\\begin{pmatrix}${Array(12).fill(row).join("\\\\")}\\end{pmatrix}`,
    "\\begin{alignat*}{2}a&=b&c&=d\\end{alignat*}",
    "\\cancelto{0}{a}+\\cancelto{0}{b}+\\llap{c}",
  ])
    expect(await htmlOf(`$$\n${tex}\n$$`)).toContain("<math");
});

test("relative images are listed, and shown from the given base", async () => {
  const text =
    '![a](img/a%20b.png?v=1) ![r] ![x](https://x.example/x.png) `![c](c.png)`\n\n<img src="h.png">\n\n[r]: ../r.png';
  expect(imagePaths(text)).toEqual(["img/a b.png", "../r.png", "h.png"]);
  expect(await htmlOf(text)).toContain('src="/a/a/images/img%2Fa%20b.png"');
});

test("text built to be slow is cut off or shown plain, while other callers are served", async () => {
  const { markdown, close } = createMarkdown();
  onTestFinished(close);
  const slow = `<b>${"*a ".repeat(8000)}${"a_ ".repeat(8000)}${"[".repeat(8000)}${"](".repeat(8000)}`;
  const refused = markdown.checkContent(slow).catch((error) => error.details.rule);
  const page = markdown.render([slow, "Quick."]);
  expect(await Promise.race([refused, markdown.checkContent("Quick.\n")])).toBe("Quick.");
  expect(await refused).toBe("too_complex");
  expect((await page).map(({ parts }) => parts[0].slice(0, 26))).toEqual([
    '<pre class="source">&lt;b>',
    "<p>Quick.</p>",
  ]);
  expect(await markdown.divide("A\n\nB")).toHaveLength(2);
});
