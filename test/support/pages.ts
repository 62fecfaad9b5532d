import { expect } from "vitest";
import { startServer } from "./server.js";

export const GUIDE =
  "Check the backups first.\n\nDrain the node. Then restart it.\n\nTell the team when it is done.\n";

/** A server with two articles, `guide` and `handbook`, that share the guide's first block. */
export async function startWithArticles() {
  const server = await startServer();
  const put = (slug, markdown, rest = {}) =>
    server.result("ARTICLE_PUT", { slug, title: `The ${slug}`, markdown, public: true, ...rest });
  const blocks = async (slug) => (await server.result("BLOCK_GRAPH", { slug })).blocks;
  const text = (slug) => server.result("ARTICLE_GET", { slug, format: "markdown" });
  await put("guide", GUIDE);
  await put("handbook", "Welcome aboard.\n\nRotate the keys monthly.\n");
  const [{ block_id, content_hash }] = await blocks("guide");
  const shared = { block_id, expected_hash: content_hash };
  await server.result("BLOCK_REUSE", { ...shared, slug: "handbook", position: 1 });
  return { ...server, put, blocks, text, shared };
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** Opens the panel of the block that shows this text. */
export async function openBlock(page, text) {
  const id = await page
    .locator(".block", { has: page.locator("> .prose", { hasText: text }) })
    .getAttribute("id");
  await page.locator(`#${id}:not([data-open]) > .handle`).click();
  const panel = page.locator(`#${id}[data-open] .panel`);
  await panel.waitFor();
  return panel;
}

/** Opens a panel's form by its action's name, such as "Edit" or "Isolate", through More if it is there. */
export async function openForm(panel, action) {
  const name = action.toLowerCase();
  const opener = panel.locator(`[aria-controls^="${name}-fold"]`);
  if (!(await opener.isVisible())) await panel.getByRole("button", { name: "More" }).click();
  await opener.click();
  return panel.locator(`[data-fold="${name}"] form`);
}

/** Sends a form, agrees to each of `agreeing`, and waits until the page has caught up with its success. */
export async function send(form, ...agreeing) {
  const sent = await form.elementHandle();
  await form.locator("button").first().click();
  for (const name of agreeing) await button(form.page().getByRole("dialog"), name).click();
  await form.page().waitForFunction((element) => element.ariaBusy !== "true", sent);
  expect(await form.page().locator(".problem:not(:empty)").allTextContents()).toEqual([]);
}
