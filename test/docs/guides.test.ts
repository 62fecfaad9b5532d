import { expect, test } from "vitest";
import { findPostgres } from "../support/postgres-cluster.js";
import { FILES, GUIDES } from "./guides.js";
import { PAGES } from "./pages.js";
import { postgres } from "./services.js";
import { runGuide } from "./shell.js";

test.concurrent.for(Object.keys(GUIDES))(
  "the commands of %s work as written",
  { tags: "programs", timeout: 300_000 },
  async (path, { expect, onTestFinished, skip }) => {
    const { prints = [], ...guide } = GUIDES[path];
    skip(guide.needs === postgres && !findPostgres(), "PostgreSQL's initdb was not found.");
    const blocks = PAGES.find((page) => page.path === path).blocks.filter(({ runs }) => runs);
    expect(blocks).not.toEqual([]);
    const { code, output, strays } = await runGuide(blocks, { files: FILES, ...guide }, onTestFinished);
    expect(code, output).toBe(0);
    expect(strays).toEqual([]);
    for (const text of prints) expect(output).toContain(text);
  },
);

test("every block of the manual is run, or says why not", () => {
  const runnable = PAGES.filter(({ blocks }) => blocks.some(({ runs }) => runs)).map(({ path }) => path);
  expect(runnable.sort()).toEqual(Object.keys(GUIDES).sort());
});
