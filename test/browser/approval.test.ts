import { expect, test, vi } from "vitest";
import { useBrowser } from "../support/browser.js";
import { serverAndCli } from "../support/cli.js";
import { expectAccessible } from "../support/console.js";
import { block } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const open = useBrowser();
const PHONE = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true };
const buttonOf = (page, name) => page.getByRole("button", { name, exact: true });
const see = (page, text) => page.getByText(text).first().waitFor();

async function setUp() {
  const [{ server, grammar }, outside] = [await serverAndCli(), await startUpstream(() => ({ sent: "yes" }))];
  const put = (key, what, args, body) =>
    server.putRow({
      key,
      type: "http",
      target: `POST ${outside.url}/${key}`,
      effect: "write",
      content: block({ WHAT: what, ARGS: args }, body),
    });
  const mail = await put("MAIL", "Send an email.", "$1 = to. $2 = text", '{"to": "$1", "text": "$2"}');
  await put("CHAT", "Tell the owner.", "$1 = text", '{"text": "$1"}');
  const agent = await mint(server, "row:MAIL", { name: "codex", approve: "write" });
  const ask = async (text, by = agent) =>
    (await by.dispatch({ key: "MAIL", args: { to: "zoe@example.com", text } })).receipt;
  const sentTo = (key) =>
    outside.requests.filter(({ url }) => url === `/${key}`).map(({ body }) => JSON.parse(body).text);
  return { server, grammar, agent, mail, ask, sentTo };
}

test("a notice's link leads a phone through signing in, approving, and denying the next", async () => {
  const { server, grammar, agent, ask, sentTo } = await setUp();
  await grammar(["notify", "CHAT"]);
  const letter = `Dear Zoë,\n${"Your refund is on its way.\n".repeat(40)}The end.`;
  const first = await ask(letter);
  const link = await vi.waitFor(() => sentTo("CHAT")[1].split(" ").at(-1), 20_000);
  const second = await ask("Once more.");

  const page = await open(server, "/", PHONE);
  await page.route("http://chat.example/", (route) =>
    route.fulfill({ contentType: "text/html", body: `<a href="${link}">Open</a>` }),
  );
  const follow = async () => {
    await page.goto("http://chat.example/");
    await page.getByRole("link").tap();
  };
  const isInView = async (locator) => {
    const { y, height } = await locator.boundingBox();
    return y >= 0 && y + height <= PHONE.viewport.height;
  };
  await follow();
  await page.getByLabel("Owner key or token").fill(server.ownerKey);
  await buttonOf(page, "Sign in").tap();
  await see(page, "codex asks to run MAIL");
  await follow();
  await see(page, "codex asks to run MAIL");
  for (const text of ["codex asks", "Send an email.", /lapses in 5\d minutes/, "zoe@example.com"])
    expect(await isInView(page.getByText(text).first()), String(text)).toBe(true);
  for (const name of ["Approve and run", "Deny"]) {
    expect(await isInView(buttonOf(page, name)), name).toBe(true);
    expect((await buttonOf(page, name).boundingBox()).height).toBeGreaterThanOrEqual(44);
  }
  await page.getByRole("heading", { name: "The exact request" }).scrollIntoViewIfNeeded();
  await buttonOf(page, "Approve and run").tap();
  // Two quick taps are a double click, which must not confirm.
  await buttonOf(page, "Run it now?").click();
  await see(page, '"sent": "yes"');
  expect(await isInView(page.getByText('"sent": "yes"'))).toBe(true);
  expect(sentTo("MAIL")).toEqual([letter]);
  expect((await agent.get(`/api/receipts/${first}`)).state).toBe("ok");

  await page.getByRole("link", { name: "Review the next" }).tap();
  await see(page, "Once more.");
  await page.getByLabel("Reason, if you deny it").fill("She has had one.");
  await buttonOf(page, "Deny").tap();
  await page.getByRole("heading", { name: "It did not run" }).waitFor();
  expect((await agent.get(`/api/receipts/${second}`)).result.reason).toBe("She has had one.");
  expect(await page.locator(".next, .remains").count()).toBe(0);

  await buttonOf(page, "Menu").tap();
  await page.getByRole("link", { name: "Overview" }).tap();
  await see(page, "Nothing waits");
});

test("a call that has moved on stops asking, and a late answer is refused with the reason", async () => {
  const { server, mail, ask, sentTo } = await setUp();
  const page = await open(server, "/console", { owner: true });
  const show = async (id) => {
    await page.goto(`${server.url}/console/receipts/${id}`);
    await see(page, "Nothing has run");
    return id;
  };
  // While a button is held down, the page is not updated.
  const pressAcross = async (name, change) => {
    await buttonOf(page, name).hover();
    await page.mouse.down();
    await change();
    await page.mouse.up();
  };

  await server.result("RECEIPT_APPROVE", { id: await show(await ask("Ran.")) });
  await see(page, '"sent": "yes"');
  expect(await page.locator("main").innerText()).not.toMatch(/Nothing has run|Approve/);

  const late = await show(await ask("Late."));
  await page.getByLabel("Reason, if you deny it").fill("Not today.");
  await pressAcross("Deny", () => server.result("RECEIPT_APPROVE", { id: late }));
  expect(await page.locator(".remains").innerText()).toMatch(/approved already, and has run.*Not today/s);

  const leaked = await mint(server, "row:MAIL", { approve: "write" });
  await show(await ask("Revoked.", leaked));
  await buttonOf(page, "Approve and run").click();
  await pressAcross("Run it now?", () => server.result("TOKEN_REVOKE", { id: leaked.id }));
  expect(await page.locator(".remains").innerText()).toMatch(/could not be approved.*revoked/);
  await page.getByRole("link", { name: "Overview" }).click();
  await see(page, "Nothing waits");

  await show(await ask("Changed."));
  await server.result("DIR_PATCH", { key: "MAIL", expected_hash: mail.hash, timeout_ms: 900 });
  await see(page, "MAIL has changed since this was asked");
  expect(await page.locator("#decide button").allTextContents()).toEqual(["Deny"]);
  expect(sentTo("MAIL")).toEqual(["Ran.", "Late."]);
  await expectAccessible(page);
});
