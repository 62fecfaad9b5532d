// Pictures of the pages with made-up data: the README's, or with `--all DIR`, every page wide and narrow, light and dark.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { chromium } from "playwright-core";
import { playDay, playScripts } from "./demo/day.js";
import { startProviders } from "./demo/providers.js";
import { startServer } from "./demo/server.js";
import { findChromium } from "./find-chromium.js";

const IMAGES = fileURLToPath(new URL("../docs/images", import.meta.url));
const WIDE = { width: 1280, height: 800 };
const PHONE = { width: 375, height: 740 };

const pagesOf = (flowReceipt, heldReceipt, suggestion, invitation, scripts = {}) => ({
  front: "/",
  overview: "/console",
  directory: "/console/directory",
  "directory-filtered": "/console/directory?provider=shop",
  row: "/console/directory/SHOP_REFUND_ORDER",
  "row-red": "/console/directory/PARCELS_GET_RATES",
  "row-edit": "/console/directory/ORDER_ESCALATE/edit",
  "row-history": "/console/directory/SHOP_GET_ORDER/history",
  "row-new": "/console/directory/-/new",
  upstreams: "/console/upstreams",
  upstream: "/console/upstreams/files",
  description: "/console/upstreams/-/description?source=openapi:shop:shop",
  "import-openapi": "/console/import",
  "import-curl": "/console/import?from=curl",
  "import-mcp": "/console/import?from=mcp",
  receipts: "/console/receipts",
  "receipts-pending": "/console/receipts?state=pending",
  receipt: `/console/receipts/${flowReceipt}`,
  "receipt-held": `/console/receipts/${heldReceipt}`,
  script: `/console/receipts/${scripts.worked}`,
  "script-failed": `/console/receipts/${scripts.failed}`,
  "script-held": `/console/receipts/${scripts.held}`,
  "script-row": "/console/directory/LATE_ORDERS",
  work: "/console/work",
  task: "/console/work/task/retry-payments",
  "task-history": "/console/work/task/retry-payments?view=history",
  "task-stuck": "/console/work/task/carrier",
  "task-edit": "/console/work/task/retry-payments/edit",
  "task-import": "/console/work/import",
  "work-report": "/console/work/report",
  "task-new": "/console/work/new",
  objects: "/console/objects",
  object: "/console/objects/content?path=db:plans/week.md",
  "object-history": "/console/objects/history?path=db:plans/week.md",
  "object-changes": "/console/objects/changes?path=db:plans/week.md",
  "object-edit": "/console/objects/edit?path=db:plans/week.md",
  "object-new": "/console/objects/new",
  "article-index": "/a",
  article: "/a/refunds",
  articles: "/console/articles",
  "article-new": "/console/articles/-/new",
  "article-settings": "/console/articles/refunds",
  "article-history": "/console/articles/refunds/history",
  "article-text": "/a/refunds/text",
  "article-critics": "/console/articles/refunds/critics",
  inbox: "/console/inbox",
  suggestion: `/suggestions/${suggestion}`,
  suggestions: `/suggestions?ids=${suggestion}`,
  invitation: `/a/refunds/invite?share=${invitation}`,
  tokens: "/console/tokens",
  "token-new": "/console/tokens/new",
  "token-usage": "/console/tokens/usage",
  machines: "/console/machines",
  vault: "/console/vault",
  "vault-login": "/console/vault/login",
});

function seeded(state) {
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

async function openPanel(page) {
  await page.locator(".block", { hasText: "ticket" }).locator(".handle").click();
  await page.locator(".panel").waitFor();
}

async function photograph(browser, server, viewport, pages, { schemes, pathOf, fullPage }) {
  const context = await browser.newContext({ viewport });
  const signedIn = await context.request.post(`${server.url}/api/session`, {
    headers: { "x-terminal-key": server.ownerKey },
  });
  // With the proof on every request, a page that fails answers with its own status.
  await context.setExtraHTTPHeaders({ "x-session-proof": (await signedIn.json()).proof });
  const page = await context.newPage();
  for (const [name, address] of Object.entries(pages)) {
    try {
      const response = await page.goto(server.url + address);
      if (!response.ok()) throw new Error(`It answered ${response.status()}.`);
      if (name === "article") await openPanel(page);
      for (const colorScheme of schemes) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: pathOf(name, colorScheme), fullPage });
        console.log(pathOf(name, colorScheme));
      }
    } catch (error) {
      console.error(`No picture of ${address}: ${error.message}`);
      process.exitCode = 1;
    }
  }
  await context.close();
}

const { all } = parseArgs({ options: { all: { type: "string" } } }).values;
const executablePath = findChromium();
if (!executablePath) throw new Error("There is no Chromium on PATH. Install it, and run this again.");
const folder = mkdtempSync(join(tmpdir(), "grammar-demo-"));
const providers = await startProviders(seeded(7));
let server;
let browser;
try {
  server = await startServer(folder);
  const flowReceipt = await playDay(server, providers, seeded(2024));
  const [held] = (await server.call("RECEIPT_LIST", { state: "pending" })).receipts;
  const [suggestion] = (await server.call("REVIEW_LIST", {})).proposals;
  const invitation =
    all && (await server.call("ARTICLE_INVITE", { slug: "refunds", name: "A second opinion" }));
  const pages = pagesOf(
    flowReceipt,
    held.id,
    suggestion.id,
    invitation?.token,
    all && (await playScripts(server)),
  );
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
  if (all) {
    for (const [suffix, viewport] of Object.entries({ wide: WIDE, phone: PHONE }))
      await photograph(browser, server, viewport, pages, {
        schemes: ["light", "dark"],
        pathOf: (name, scheme) => join(all, `${name}-${suffix}-${scheme}.png`),
        fullPage: true,
      });
  } else {
    const { overview, receipt, article } = pages;
    const output = { schemes: ["light"], pathOf: (name) => join(IMAGES, `${name}.png`) };
    await photograph(browser, server, WIDE, { overview, receipt }, output);
    await photograph(browser, server, { ...WIDE, height: 950 }, { article }, output);
  }
} finally {
  await browser?.close();
  await server?.stop();
  providers.stop();
  rmSync(folder, { recursive: true, force: true });
}
