// Every screen and action that any feature declares, for each kind of person. A new page is walked without a word here.
import { expect, test } from "vitest";
import { FEATURES } from "../../src/features/index.js";
import { useBrowser } from "../support/browser.js";
import { crawl } from "../support/console.js";
import { loginRequest, register } from "../support/grants.js";
import { OWNERS_ONLY, startInUse } from "../support/team.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const REFUSAL = /does not reach|Only the owner may|may decide only|no uses left|is limited to/;
/** Only the declarations are read, so this is all of a host that they need. */
const HOST = { markdown: { cachedCharacters: 1 } };
const declared = await Promise.all(FEATURES.flatMap(({ pages }) => pages?.(HOST) ?? []));

/** Runs in the page. */
async function send({ address, fields }) {
  const response = await fetch(address, {
    method: fields ? "POST" : "GET",
    headers: { "x-session-proof": localStorage.getItem("grammar-proof") },
    body: fields && JSON.stringify(fields),
  });
  return { status: response.status, text: await response.text() };
}

const VIEWERS = ["Overview", "Directory", "Receipts", "Work", "Articles", "Tokens"];

test.for([
  ["viewer", VIEWERS, [], ["receipt-decide", "task-create", "article-create", "inbox-review"]],
  [
    "member",
    VIEWERS,
    ["task-create", "inbox-review"],
    ["receipt-decide", "task-supersede", "article-create", "article-publish"],
  ],
  ["approver", VIEWERS, ["receipt-decide"], ["task-create", "article-create", "inbox-review"]],
  [
    "rows:PAY,OBJECT_LIST,WORK_GET",
    ["Overview", "Receipts", "Objects", "Tokens"],
    [],
    ["receipt-decide", "token-invite"],
  ],
])("%s is offered what it reaches, and refused the rest", async ([scope, menu, offered, withheld]) => {
  const server = await startInUse();
  const { id } = await mint(server, scope, { name: "Dana", uses: 500, rate: 50 });
  const page = await open(server, "/console", { token: id, refusals: [400, 401, 403, 404] });
  expect(await page.getByRole("navigation", { name: "Console" }).getByRole("link").allTextContents()).toEqual(
    menu,
  );
  const spent = async () => {
    const { uses_left, stored_today } = (await server.result("TOKEN_LIST", { ids: [id] })).tokens[0];
    return [uses_left, stored_today, (await server.get(`/api/receipts?actor=${id}`)).total];
  };
  const before = await spent();

  const { request } = loginRequest((await register(server)).client_id);
  const pages = await page.evaluate(crawl, ["/console", `/oauth/authorize?${request}`]);
  expect(pages.length).toBeGreaterThan(menu.length);
  for (const { address, status, text } of pages) {
    expect(status, address).toBe(200);
    expect(text, address).not.toMatch(REFUSAL);
  }

  const examples = {
    "/receipts/:id": server.held,
    "/work/task/:id": "owners",
    "/tokens/:id": server.agent.id,
  };
  const typed = [];
  for (const path of declared.flatMap(({ screens }) => Object.keys(screens))) {
    const filled = path
      .replace(":key", "PAY")
      .replace(":slug", "plan")
      .replace(/:\w+/g, examples[path] ?? "x");
    const answer = await page.evaluate(send, { address: `/console${filled}?path=db:notes` });
    expect(answer.status, path).toBeOneOf([200, 403, 404]);
    expect(answer.text, path).toContain("Signed in as");
    if (answer.status === 200) expect(answer.text, path).not.toMatch(REFUSAL);
    typed.push({ address: path, ...answer });
  }
  for (const { address, text } of [...pages, ...typed])
    for (const secret of OWNERS_ONLY) expect(text, address).not.toContain(secret);
  expect(await spent()).toEqual(before);

  const forms = pages.flatMap(({ forms }) => forms);
  const shown = new Set(forms.map(({ action }) => action));
  expect([...shown]).toEqual(expect.arrayContaining([...offered, "grant-allow"]));
  expect(withheld.filter((action) => shown.has(action))).toEqual([]);
  const head = async () => (await server.get("/api/receipts?state=ok")).total;
  const calls = await head();
  for (const action of declared.flatMap(({ actions = {} }) => Object.keys(actions))) {
    if (shown.has(action)) continue;
    const fields = { id: server.held, choice: "approve", task_id: "owners", key: "LOCAL_EXEC", slug: "plan" };
    const { status, text } = await page.evaluate(send, { address: `/console/actions/${action}`, fields });
    expect(status, action).toBe(200);
    for (const secret of OWNERS_ONLY) expect(text, action).not.toContain(secret);
  }
  expect([await head(), server.upstream.requests]).toEqual([calls, []]);
  // Signing out goes last, since the others need the session.
  const isLast = ({ action }) => Number(action === "token-sign-out");
  for (const { action, fields } of forms.toSorted((one, other) => isLast(one) - isLast(other))) {
    const { status, text } = await page.evaluate(send, { address: `/console/actions/${action}`, fields });
    expect([status, text], action).toEqual([200, expect.not.stringMatching(REFUSAL)]);
  }
});
