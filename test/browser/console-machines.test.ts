import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { expectAccessible } from "../support/console.js";
import { joinMachine, spawnMachine } from "../support/machine.js";
import { stdioUpstream } from "../support/mcp-upstream.js";
import { startServer } from "../support/server.js";

const open = useBrowser();

test("a machine is added, seen to join, given LOCAL_EXEC and removed", async () => {
  const server = await startServer();
  const page = await open(server, "/console/machines", { owner: true });
  const see = (text) => page.getByText(text, { exact: true }).first().waitFor();
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  await see("No machines");
  await page.getByLabel(/^Name/).fill("laptop");
  await press("Add");
  await see("never joined");
  const [command, token] = await page.locator(".outcome pre").allTextContents();
  const [, url] = /^grammar machine join (\S+)$/.exec(command);
  const machine = spawnMachine(url, token, ["--allow-exec"]);
  await see("connected");
  await expectAccessible(page);

  await page.getByLabel(/^Row/).fill("ECHO");
  await press("Move");
  await press("Move it");
  await see("ECHO starts no process, so it has nothing to move.");
  await page.getByLabel(/^Row/).fill("local_exec");
  await press("Move");
  await see("Move LOCAL_EXEC from this server to laptop?");
  await press("Move it");
  await expect.poll(async () => (await server.result("DIR_GET", "LOCAL_EXEC")).machine).toBe("laptop");
  expect(await server.result("LOCAL_EXEC", "echo there")).toBe("there\n");

  await server.result("TASK_CREATE", { objective: "Build it", acceptance: [{ command: "true" }] });
  await see("1 unfinished");
  await press("Remove");
  const question = await page.getByRole("dialog").textContent();
  expect(question).toContain("The row LOCAL_EXEC cannot run");
  expect(question).toContain("The task Build it waits");
  await press("Remove it");
  await see("No machines");
  expect(await machine.exited).toBe(1);
});

test("moving one tool of an MCP server names the others, which are the rows that move", async () => {
  const server = await startServer();
  await server.result("DIR_IMPORT_MCP", { name: "notes", server: stdioUpstream() });
  await joinMachine(server);
  const keys = (await server.result("DIR_LIST", { provider: "notes" })).rows.map(({ key }) => key);
  expect(keys.length).toBeGreaterThan(1);
  const page = await open(server, "/console/machines", { owner: true });
  await page.getByLabel(/^Row/).fill(keys[0]);
  await page.getByRole("button", { name: "Move", exact: true }).click();
  await page.getByRole("dialog").waitFor();
  expect(await page.getByRole("dialog").getByRole("listitem").allTextContents()).toEqual(keys);
  await page.getByRole("button", { name: "Move them" }).click();
  await page.getByText(`${keys[0]} runs on laptop.`).waitFor();
  expect((await server.result("MACHINE_LIST", {})).machines[0].rows).toEqual(keys);
});
