import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { isRunning } from "../support/processes.js";
import { block, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";

async function startWithExec(settings = {}) {
  const workspace = realpathSync(temporaryFolder());
  const server = await startServer({ allowExec: true, workspace, ...settings });
  return {
    ...server,
    workspace,
    shell: (command) => server.dispatch({ key: "LOCAL_EXEC", args: [command] }),
    /** Wraps an argument vector as a row, and calls it. `$1` is the given text. */
    async program(argv, text, fields = {}) {
      const labels = text === undefined ? {} : { ARGS: "$1 = text - any text." };
      await server.putRow({
        key: "RUN",
        type: "fn",
        target: "exec",
        content: block(labels, JSON.stringify(argv)),
        ...fields,
      });
      return server.dispatch({ key: "RUN", args: text === undefined ? [] : [text] });
    },
    pids: () => readFileSync(join(workspace, "pids"), "utf8").trim().split("\n"),
  };
}

test("nothing runs without --allow-exec", async () => {
  const server = await startWithExec({ allowExec: false });
  for (const answer of [await server.shell("touch ran"), await server.program(["touch", "ran"])]) {
    expect(answer).toMatchObject({ ok: false, ran: false, fix: expect.stringContaining("--allow-exec") });
  }
  expect(existsSync(join(server.workspace, "ran"))).toBe(false);
});

test("a command runs in the workspace, with its input closed", async () => {
  const server = await startWithExec();
  expect((await server.shell("cat; pwd -P")).result.trim()).toBe(server.workspace);
});

test("a failed command gives its exit code and what it printed", async () => {
  const server = await startWithExec();
  const answer = await server.shell("echo broken >&2; exit 3");
  expect(answer).toMatchObject({
    ok: false,
    ran: true,
    exit_code: 3,
    stderr: expect.stringContaining("broken"),
  });
  expect(await server.shell("kill -9 $$")).toMatchObject({ ok: false, ran: true, exit_code: 137 });
});

test("a program's argument meets no shell", async () => {
  const text = "a b; $(touch ran) `id` \"'|*\n🙂";
  expect((await (await startWithExec()).program(["printf", "%s", "$1"], text)).result).toBe(text);
});

test("a program gets the row's variables, and none of the server's but the harmless", async () => {
  for (const name of ["TERMINAL_KEY", "GRAMMAR_VAULT_KEY", "SOME_API_TOKEN"])
    vi.stubEnv(name, "kept-by-the-server");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { result } = await (await startWithExec()).program(["GREETING=$1", "env"], "hello");
  expect(result.split("\n")).toEqual(expect.arrayContaining(["GREETING=hello", `PATH=${process.env.PATH}`]));
  expect(result).not.toContain("kept-by-the-server");
});

test.each([
  { what: "a missing program", argv: ["no-such-program"], error: "unavailable", words: "was not found" },
  { what: "a folder for a program", argv: ["/"], error: "unavailable", words: "may not be run" },
  { what: "a NUL", argv: ["echo", "$1"], text: "a\0b", error: "bad_arguments", words: "NUL" },
  {
    what: "a 3 MB argument",
    argv: ["echo", "$1"],
    text: "a".repeat(3e6),
    error: "bad_arguments",
    words: "too long",
  },
])("$what is explained", async ({ argv, text, error, words }) => {
  const answer = await (await startWithExec()).program(argv, text);
  expect(answer).toMatchObject({ error, ran: false, message: expect.stringContaining(words) });
});

test("output is whole up to the limit, and a command that passes it is ended", async () => {
  const server = await startWithExec({ limits: { upstream_bytes: 500_000 } });
  expect((await server.shell("head -c 500000 /dev/zero | tr '\\0' a")).result).toHaveLength(500_000);
  const answer = await server.shell(
    "echo $$@$PROCESS_TREE_ID > pids; head -c 300000 /dev/zero; head -c 300000 /dev/zero >&2; sleep 50",
  );
  expect(answer).toMatchObject({ error: "too_large", ran: true, limit: "upstream_bytes" });
  expect(server.pids().map(isRunning)).toEqual([false]);
});

test("with no sandbox, a background job that holds the pipes neither holds the call nor is ended", async () => {
  const server = await startWithExec({ noSandbox: true });
  const { result } = await server.shell("sleep 50 & echo $! > pids; printf started");
  const [job] = server.pids().map(Number);
  expect([result, isRunning(job)]).toEqual(["started", true]);
  process.kill(job);
});

const newSession = `perl -MPOSIX -e 'setsid; $SIG{TERM} = "IGNORE"; sleep 50'`;

test("a timeout ends the whole tree, after a chance to clean up, and no other command", () =>
  expectTreeEnded([]));

test("a timeout also ends descendants that began a session of their own", { tags: "programs" }, () =>
  expectTreeEnded([
    `env -i ${newSession} & echo $!@$PROCESS_TREE_ID >> pids`,
    // Only Linux shows a daemon's environment, which is all that ties it to the command.
    ...(process.platform === "linux" ? [`(${newSession} & echo $!@$PROCESS_TREE_ID >> pids)`] : []),
  ]),
);

async function expectTreeEnded(moreDescendants) {
  const server = await startWithExec();
  const other = server.shell("until [ -e finish ]; do sleep 0.1; done; printf undisturbed");
  const descendants = [
    "sleep 50 & echo $!@$PROCESS_TREE_ID >> pids",
    "(trap '' TERM; sleep 50) & echo $!@$PROCESS_TREE_ID >> pids",
    "(env -i sleep 50 & echo $!@$PROCESS_TREE_ID >> pids)",
    ...moreDescendants,
  ];
  writeFileSync(
    join(server.workspace, "tree.sh"),
    ["trap 'echo > cleaned' TERM", ...descendants, "wait"].join("\n"),
  );

  const answer = await server.program(["sh", "tree.sh"], undefined, { timeout_ms: 2000 });
  expect(answer).toMatchObject({ error: "timeout", ran: true });
  const allEnded = () => expect(server.pids().map(isRunning)).toEqual(descendants.map(() => false));
  await vi.waitFor(allEnded, { timeout: 15_000, interval: 500 });
  writeFileSync(join(server.workspace, "finish"), "");
  expect([existsSync(join(server.workspace, "cleaned")), (await other).result]).toEqual([
    true,
    "undisturbed",
  ]);
}
