import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible } from "../support/console.js";
import { spawnMachine } from "../support/machine.js";
import { startServer } from "../support/server.js";

const open = useBrowser();

test("a machine is added, seen to join, given LOCAL_EXEC and removed", async () => {
  const server = await startServer();
  const page = await open(server, "/console/machines", { owner: true });
  const see = (text) => page.getByText(text, { exact: true }).first().waitFor();
  const press = (name) => page.getByRole("button", { name }).click();
  await see("No machines");
  await page.getByLabel(/^Name/).fill("laptop");
  await press("Add");
  await see("never joined");
  const [command, token] = await page.locator("pre").allTextContents();
  const [, url] = /^grammar machine join (\S+)$/.exec(command);
  const machine = spawnMachine(url, token, ["--allow-exec"]);
  await see("connected");
  await expectAccessible(page);

  await page.goto(`${server.url}/console/directory/LOCAL_EXEC/edit`);
  await page.getByLabel("Machine", { exact: true }).fill("laptop");
  await press("Save");
  await expect.poll(async () => (await server.result("DIR_GET", "LOCAL_EXEC")).machine).toBe("laptop");
  expect(await server.result("LOCAL_EXEC", "echo there")).toBe("there\n");

  await page.goto(`${server.url}/console/machines`);
  await see("LOCAL_EXEC");
  await press("Remove");
  await press("Remove");
  await see("No machines");
  expect(await machine.exited).toBe(1);
});
