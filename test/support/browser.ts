import axe from "axe-core";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { findChromium } from "../../scripts/find-chromium.js";

/**
 * Starts Chromium for one test file. Gives a function that opens a path in a new profile, signed in if `owner` or with a `token`’s id.
 * Only loopback is reached, and a script's error, a console error or a dialog fails the test.
 */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({
      executablePath: findChromium(),
      args: ["--disable-gpu", "--disable-quic"],
    });
  });
  afterAll(() => browser?.close());

  return async (server, path, { owner = false, token, refusals = [], ...options } = {}) => {
    const context = await browser.newContext(options);
    await context.route(
      ({ hostname }) => hostname !== "127.0.0.1",
      (route) => route.fulfill({ status: 204 }),
    );
    const page = await context.newPage();
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
    page.on("console", (message) => {
      // Chromium logs every answer that is not a success, even one that the test means to get.
      const meant = refusals.some((status) => message.text().includes(`status of ${status}`));
      if (message.type() === "error" && !meant) errors.push(message.text());
    });
    onTestFinished(async () => {
      await context.close();
      expect(errors).toEqual([]);
    });
    if (owner) await signIn(page, server);
    if (token) await signIn(page, server, token);
    await page.goto(server.url + path);
    return page;
  };
}

/** Follows the link that `grammar open` would print, or with a token's id `grammar token link`. */
export async function signIn(page, server, token = undefined) {
  await page.goto((await server.result("SESSION_LINK", { token })).url);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.waitForURL("**/console");
}

export async function seriousFindings(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ preload: false })");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}
