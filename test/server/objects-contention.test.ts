/** @module-tag stress */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { objectsOf, serverFor, serverWithFiles } from "../support/workspace.js";

const LONG = { timeout: 600_000 };

/** Each client appends its lines. One that loses twice running pauses, which spares most of the refusals. */
async function appendTogether(clients, path, count) {
  const sent = [];
  let refusals = 0;
  await objectsOf(clients[0]).write(path, null, "");
  await Promise.all(
    clients.map(async (client, id) => {
      const { write } = objectsOf(client);
      let content = "";
      for (let number = 0; number < count; number++) {
        const line = `${id}.${number}`;
        for (let losses = 1; ; losses++) {
          const answer = await write(path, content, `${content}${line}\n`);
          if (answer.ok) break;
          expect([answer.error, answer.ran]).toEqual(["STALE", false]);
          refusals++;
          content = answer.content;
          if (losses % 2 === 0) await sleep(Math.random() * 100 * Math.min(losses, clients.length));
        }
        content += `${line}\n`;
        sent.push(line);
      }
    }),
  );
  const { content } = await clients[0].get(`/api/objects/${path}`);
  expect(content.trimEnd().split("\n").sort()).toEqual(sent.sort());
  expect(sent).toHaveLength(clients.length * count);
  expect(refusals).toBeGreaterThan(0);
  expect((await clients[0].result("OBJECT_HISTORY", path)).total).toBe(sent.length + 1);
  return content;
}

test.each(["db:log", "file:log"])(
  "32 clients append 50 lines each to %s, and lose none",
  LONG,
  async (path) => {
    const server = await serverFor(path);
    const content = await appendTogether(Array(32).fill(server), path, 50);
    if (path === "file:log") expect(server.onDisk("log")).toBe(content);
  },
);

test("two processes on one database and workspace lose nothing", LONG, async () => {
  const server = await serverWithFiles();
  const { url, ownerKey } = await spawnServer(["--workspace", server.workspace], { storage: server.storage });
  const other = clientOf(url, { "x-terminal-key": ownerKey });
  const clients = [server, other, server, other];
  await appendTogether(clients, "db:log", 25);
  expect(await appendTogether(clients, "file:log", 25)).toBe(server.onDisk("log"));

  const racers = await Promise.all(
    clients.map((client, id) => objectsOf(client).write("new", null, `${id}`)),
  );
  expect(racers.map(({ error }) => error).sort()).toEqual(["exists", "exists", "exists", undefined]);
  expect(server.onDisk("new")).toBe(`${racers.findIndex(({ ok }) => ok)}`);
});
