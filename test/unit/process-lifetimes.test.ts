import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createRunProcess } from "../../src/executor/run.js";
import { createSandbox } from "../../src/hosts/node/sandbox.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { SqliteConnection } from "../../src/hosts/node/sqlite/connection.js";
import { childrenOf, isRunning } from "../support/processes.js";
import { SANDBOX_ENV } from "../support/sandbox.js";
import { temporaryFolder } from "../support/storage.js";

const PATIENCE = { timeout: 10_000 };

describe("commands", () => {
  const sandbox = () => createSandbox(resolveSettings({ data: temporaryFolder() }, SANDBOX_ENV));
  const { signal } = new AbortController();

  it("are ended by close, and refused after it", async () => {
    const workspace = temporaryFolder();
    const { run, close } = createRunProcess({ workspace, sandbox: sandbox(), maxBytes: 1000 });
    const outcome = run({
      command: { shell: "sleep 60 & echo $!@$PROCESS_TREE_ID > pid; wait" },
      signal,
    }).catch((error) => error);
    const pid = () => readFileSync(join(workspace, "pid"), "utf8");
    await vi.waitFor(() => expect(isRunning(pid())).toBe(true), PATIENCE);
    await close();
    expect(isRunning(pid())).toBe(false);
    expect(await outcome).toMatchObject({ code: "unavailable", details: { ran: true } });
    await expect(run({ command: { shell: "true" }, signal })).rejects.toMatchObject({ code: "unavailable" });
  });

  it("tell a missing workspace from a missing program", async () => {
    const { run } = createRunProcess({
      workspace: join(temporaryFolder(), "gone"),
      sandbox: sandbox(),
      maxBytes: 1000,
    });
    await expect(run({ command: { argv: ["true"] }, signal })).rejects.toThrow(/working folder/);
  });
});

describe("the SQLite reader", { timeout: 30_000 }, () => {
  /** Runs a script with `query(sql)` in a process of its own, until it first prints. */
  async function startParent(script: string) {
    const file = join(temporaryFolder(), "test.db");
    new SqliteConnection(file).close();
    const preamble = `
      import { createRunQuery } from "${new URL("../../dist/hosts/node/query/query.js", import.meta.url)}";
      const { run } = createRunQuery({ database: { file: process.argv[1] }, maxBytes: 1000 });
      const query = (sql) => run(sql, new AbortController().signal);`;
    const parent = spawn(process.execPath, ["--input-type=module", "-e", preamble + script, file]);
    onTestFinished(() => void parent.kill());
    await once(parent.stdout, "data");
    return { parent, readers: childrenOf(parent.pid) };
  }

  it("is reused, and does not keep its parent alive", async () => {
    const { parent, readers } = await startParent(`
      await query("SELECT 1");
      await query("SELECT nonsense").catch(() => {});
      await query("SELECT 2");
      console.log("done");
      process.stdin.resume();`);
    expect(readers.filter(isRunning)).toHaveLength(1);
    parent.stdin.end();
    await vi.waitFor(() => expect(parent.exitCode).toBe(0), PATIENCE);
    await vi.waitFor(() => expect(readers.filter(isRunning)).toEqual([]), PATIENCE);
  });

  it("ends when its parent is killed in the middle of a query", async () => {
    const { parent, readers } = await startParent(`
      await query("SELECT 1");
      query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e9) SELECT MAX(i) FROM n");
      setTimeout(() => console.log("running"), 200);`);
    expect(readers.filter(isRunning)).toHaveLength(1);
    parent.kill("SIGKILL");
    await vi.waitFor(() => expect(readers.filter(isRunning)).toEqual([]), PATIENCE);
  });
});
