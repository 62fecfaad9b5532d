import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectSoundDivision } from "../support/markdown.js";
import { createRenderer } from "../support/rendering.js";

const data = process.env.GRAMMAR_TEST_DATA;
if (!data)
  console.warn(
    "Real Markdown documents are skipped: set GRAMMAR_TEST_DATA to the folder that holds markdown/.",
  );

test.skipIf(!data)("real documents divide by the rules, and render", async () => {
  const folder = join(data, "markdown");
  const names = readdirSync(folder);
  expect(names.length).toBeGreaterThan(0);
  for (const name of names) {
    const pieces = expectSoundDivision(readFileSync(join(folder, name), "utf8"));
    expect(pieces.length, name).toBeGreaterThan(10);
    const html = (await createRenderer().pageOf(pieces)).blocks.map((block) => block.html).join("");
    expect(html, name).not.toMatch(/<script|<p>:::|^<pre class="source"|math-error/);
  }
});
