import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { serverAndCli } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { onPostgres, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs, PASSES, startWork } from "../support/work.js";

const DISK_MB = 96;
const MEGABYTE = "x".repeat(2 ** 20);
const TAGS = { tags: ["programs"], timeout: 120_000 };

/** A folder on a small file system of its own. The test is skipped without the right to mount. */
function smallDisk(skip) {
  const data = temporaryFolder();
  const options = `size=${DISK_MB}m,mode=700`;
  if (onPostgres || spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", data]).status !== 0) skip();
  onTestFinished(() => void execFileSync("umount", ["--lazy", data]));
  const ballast = join(data, "ballast");
  const fill = () =>
    expect(() => {
      for (let written = 0; written <= DISK_MB; written++) appendFileSync(ballast, MEGABYTE);
    }).toThrow("ENOSPC");
  return { data, fill, free: () => rmSync(ballast) };
}

const FULL = { error: "unavailable", disk_full: true, ran: false };
const soon = () => new Date(Date.now() + 60_000).toISOString();

test(
  "when another program fills the disk, health says so, and the owner revokes and prunes",
  TAGS,
  async ({ skip }) => {
    const { data, fill, free } = smallDisk(skip);
    const { server, grammar } = await serverAndCli({ data });
    const [leaked, honest] = [await mint(server, "row:ECHO"), await mint(server, "row:ECHO")];
    await leaked.dispatch({ key: "ECHO", body: MEGABYTE });

    fill();
    expect(await server.keyless.get("/healthz")).toMatchObject(FULL);
    for (const client of [honest, server]) {
      const refusal = await client.dispatch({ key: "ECHO", body: "a" });
      expect(refusal).toMatchObject(FULL);
      expect(refusal.receipt).toBeUndefined();
    }
    // The other program goes on taking all that it can.
    for (const command of [
      ["token", "list"],
      ["token", "revoke", leaked.id],
      ["audit", "prune", "--before", soon()],
    ]) {
      fill();
      expect(await grammar(command)).toMatchObject({ code: 0 });
    }
    expect((await leaked.dispatch({ key: "ECHO", body: "a" })).error).toBe("revoked");

    await server.close();
    fill();
    const again = await startServer({ data });
    expect(await again.keyless.get("/healthz")).toMatchObject(FULL);
    expect((await again.request("DELETE", `/api/tokens/${honest.id}`)).revoked).toBe(true);
    free();
    expect(await again.keyless.get("/healthz")).toEqual({ ok: true });
    expect(await again.result("ECHO", { text: "a" })).toBe("a");
    await verifiedChain(again);
  },
);

test(
  "a disk that fills during a task's tests costs no attempt, and opens no repair",
  TAGS,
  async ({ skip }) => {
    const { data, fill, free } = smallDisk(skip);
    const { server, worker, create, task } = await startWork({ data });
    const upstream = await startUpstream(() => {
      if (upstream.requests.length === 1) fill();
      return {};
    });
    await server.result("DIR_PUT", {
      key: "FILL",
      type: "http",
      target: `GET ${upstream.url}/`,
      content: "# WHAT: Fill.",
    });
    await create({ task_id: "a", objective: "a", acceptance: [{ call: "FILL" }, PASSES] });
    const lease = await leaseAs(worker);
    expect(await lease.submit()).toMatchObject({ ok: false, disk_full: true });
    free();
    expect((await lease.submit()).accepted).toBe(true);
    expect((await task("a")).attempts).toBe(0);
  },
);

test("when receipts fill the disk, none is lost, and pruning alone makes room", TAGS, async ({ skip }) => {
  const server = await startServer({ data: smallDisk(skip).data });
  const token = await mint(server, "row:ECHO");
  const answers = [];
  while (answers.at(-1)?.ok !== false && answers.length < DISK_MB)
    answers.push(await token.dispatch({ key: "ECHO", body: MEGABYTE }));
  expect(answers.pop()).toMatchObject(FULL);
  expect((await server.get("/api/receipts?key=ECHO&outcome=ok")).total).toBe(answers.length);
  expect(await server.keyless.get("/healthz")).toMatchObject(FULL);

  expect((await server.result("AUDIT_PRUNE", { before: soon() })).pruned).toBeGreaterThan(answers.length);
  expect(await server.keyless.get("/healthz")).toEqual({ ok: true });
  for (let count = 0; count < answers.length / 2; count++)
    expect((await token.dispatch({ key: "ECHO", body: MEGABYTE })).ok).toBe(true);
  await verifiedChain(server);
});
