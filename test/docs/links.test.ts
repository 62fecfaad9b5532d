import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { PAGES, ROOT } from "./pages.js";

function resolves(from, link) {
  const [file, anchor] = decodeURI(link).split("#");
  const path = file ? join(dirname(from), file) : from;
  if (!anchor) return existsSync(join(ROOT, path));
  return PAGES.some((page) => page.path === path && page.anchors.includes(anchor));
}

test("every relative link and anchor resolves", () => {
  const broken = PAGES.flatMap(({ path, links }) =>
    links.filter((link) => !/^[a-z]+:/.test(link) && !resolves(path, link)).map((link) => `${path}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the manual, without its generated reference, is under 28,000 words", () => {
  const written = PAGES.filter(({ path }) => /^README|^docs\/(?!reference\/)/.test(path));
  const words = written.flatMap(({ path }) => readFileSync(join(ROOT, path), "utf8").match(/\S+/g));
  expect(words.length).toBeLessThan(28_000);
});

test("the README links every page", () => {
  const [readme, ...others] = PAGES;
  expect(others.map(({ path }) => path).filter((path) => !readme.links.includes(path))).toEqual([]);
});
