import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible, expectInert, HOSTILE } from "../support/console.js";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const open = useBrowser();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const see = (page, text) => page.getByText(text).first().waitFor();

test("a script is followed from its held call to a saved row, which is tried, tested and edited", async () => {
  const server = await startServer();
  const content = block({ ARGS: "$1 = text" });
  await server.putRow({ key: "SEND", type: "fn", target: "echo", effect: "write", content });
  const agent = await mint(server, "act", { name: "Night agent", approve: "write" });
  const code = `// ${HOSTILE}\u2028const text = input.text;\nconst sent = await call("SEND", { text });\nreturn { sent };`;
  const send = () => agent.dispatch({ key: "SCRIPT_RUN", args: { code, input: { text: "one\n  two" } } });

  const page = await open(server, `/console/receipts/${(await send()).receipt}`, { owner: true });
  await see(page, "A script made this call");
  await page.getByRole("link", { name: "See the script" }).click();
  await see(page, "It paused at line");
  expect(await page.locator(".numbered mark").textContent()).toContain('call("SEND"');
  expect(await page.locator(".numbered").textContent()).toContain(`${HOSTILE}\\u{2028}\nconst text`);
  expect(await page.getByText("Save as a row").count()).toBe(0);
  await expectInert(page);
  await server.result("RECEIPT_APPROVE", { id: (await send()).receipt });

  await page.goto(`${server.url}/console/receipts/${(await send()).receipt}`);
  await see(page, "Went on from");
  await expectAccessible(page);
  await page.getByLabel("Key").fill("send");
  await page.getByLabel("What it does").fill("Send a text.");
  await press(page, "Review and save");
  await see(page, "SEND already exists");
  await page.getByLabel("Key").fill("send_text");
  await press(page, "Review and save");
  await see(page, "Save SEND_TEXT?");
  expect(await page.getByRole("dialog").textContent()).toMatch(/Night agent[\s\S]*SEND write 1 call/);
  expect((await server.get("/api/directory/SEND_TEXT")).ok).toBe(false);
  await press(page, "Save it");

  await see(page, "SEND_TEXT was saved");
  expect(await page.locator("#try textarea").inputValue()).toBe("one\n  two");
  await press(page, "Run");
  await see(page, '"sent": "one\\n  two"');
  await press(page, "Test");
  await page.locator("#test button").click();
  await see(page, "The row is green.");
  await expectInert(page);

  await page.getByRole("link", { name: "Edit", exact: true }).click();
  const editor = page.getByLabel("Content");
  await editor.fill((await editor.inputValue()).replace("return { sent };", "return sent.no.such;"));
  await press(page, "Save");
  await see(page, "Saved.");
  const failed = await server.dispatch({ key: "SEND_TEXT", body: "hi" });
  await page.goto(`${server.url}/console/receipts/${failed.receipt}`);
  expect(await page.locator(".numbered mark").textContent()).toBe("return sent.no.such;\n");
});
