import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Cipher } from "../../src/kernel/vault/cipher.js";
import { Service } from "../../src/programs/service/service.js";
import { runCliProcess } from "../support/cli.js";
import { launch, realServer } from "../support/client-home.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { startServer } from "../support/server.js";
import { onWorkerd, temporaryFolder } from "../support/storage.js";
import { PASSES } from "../support/work.js";

const KEY = "q7Zp2LmX9vRt4KbW8nYc";

function laptopOf(server, mcpServers) {
  const home = temporaryFolder();
  const [data, file] = [join(home, "data"), join(home, ".cursor/mcp.json")];
  const machine = new Service("machine", data);
  onTestFinished(() => machine.stop());
  mkdirSync(join(home, ".cursor"));
  writeFileSync(file, JSON.stringify({ mcpServers }));
  const env = { HOME: home, GRAMMAR_DATA: data, GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey };
  const entries = () => JSON.parse(readFileSync(file, "utf8")).mcpServers;
  return {
    home,
    data,
    machine,
    entries,
    setup: async (...flags) => (await runCliProcess(["setup", "--json", ...flags], { env, cwd: home })).json,
    call: async (name) => (await launch(entries().grammar, home)).callTool({ name, arguments: {} }),
  };
}

const machinesOf = async (server) =>
  (await server.result("MACHINE_LIST", {})).machines.map(({ connected, rows }) => [
    connected,
    rows.length > 0,
  ]);

test("two laptops move servers of one name to a remote server, keep running them, and undo apart", {
  tags: ["stress"],
  timeout: 180_000,
}, async () => {
  const server = await startServer();
  const local = await httpUpstream({ tools: [tool("look")] });
  const own = {
    memory: realServer("memory", [], { TOKEN: KEY }),
    plain: realServer("memory"),
    local: local.server,
  };
  const [first, second] = [laptopOf(server, own), laptopOf(server, own)];

  const plan = await first.setup("--dry-run");
  const name = plan.servers[0].machine;
  expect([name, await machinesOf(server), readdirSync(first.home)]).toEqual([
    expect.any(String),
    [],
    [".cursor"],
  ]);

  expect((await first.setup("--yes")).clients).toMatchObject([
    {
      scope: ["provider:memory", "provider:plain"],
      left: [{ name: "local", reason: expect.stringContaining("cannot reach") }],
    },
  ]);
  expect(first.entries()).toMatchObject({ local: own.local, grammar: { env: { GRAMMAR_URL: server.url } } });
  expect((await first.call("MEMORY_READ_GRAPH")).isError).toBeFalsy();
  expect(local.requests).toEqual([]);
  expect(await first.setup("--yes")).toMatchObject({ ok: true, changed: false });

  const files = readdirSync(first.home, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const stored = files.map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8")).join();
  for (const secret of [server.ownerKey, KEY]) expect(stored).not.toContain(secret);
  const [key, journal] = ["setup.key", "setup.journal"].map((file) =>
    readFileSync(join(first.data, file), "utf8").trim(),
  );
  expect(new Cipher(key).open(journal.replace("locked:", ""), "setup journal")).toBeUndefined();

  expect((await second.setup("--yes")).servers).toMatchObject([
    { name: "memory-2", machine: `${name}-2`, vault_names: ["MEMORY_2_TOKEN"] },
    { name: "plain-2", machine: `${name}-2` },
  ]);
  if (!onWorkerd) await server.result("VAULT_KEY_ROTATE", {});
  expect(await first.setup("--undo")).toMatchObject({ machine: name, upstreams: ["memory", "plain"] });
  expect([first.entries(), first.machine.definition(), await machinesOf(server)]).toEqual([
    own,
    undefined,
    [[true, true]],
  ]);

  // As after a reboot.
  await second.machine.stop();
  expect((await second.call("PLAIN_2_READ_GRAPH")).isError).toBeFalsy();

  const task = { objective: "Finish.", acceptance: [PASSES], machine: `${name}-2` };
  expect(await server.request("POST", "/api/work/task", task)).toMatchObject({ ok: true });
  await second.setup("--undo");
  expect([second.entries(), await machinesOf(server)]).toEqual([own, [[true, false]]]);
});

test("a laptop none of whose servers can move is left with no machine", { tags: ["stress"] }, async () => {
  const server = await startServer();
  const laptop = laptopOf(server, { dead: { command: "false" } });
  expect(await laptop.setup("--yes")).toMatchObject({ ok: false, message: "No server could be moved." });
  expect([await machinesOf(server), laptop.machine.definition()]).toEqual([[], undefined]);
});
