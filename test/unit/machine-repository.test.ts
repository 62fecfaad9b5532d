import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createExecutor } from "../../src/hosts/node/executor.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { Link } from "../../src/kernel/machines/link.js";
import { Remote } from "../../src/kernel/machines/remote.js";
import { remoteExecutor } from "../../src/kernel/machines/remote-executor.js";
import { FINGERPRINT, TIP } from "../../src/kernel/machines/repository.js";
import { handlersFor } from "../../src/programs/machine/handlers.js";
import { serveCall } from "../../src/programs/machine/serve-call.js";
import { BRANCH, commitFiles, writeFiles } from "../support/night.js";
import { hasSandbox } from "../support/sandbox.js";
import { temporaryFolder } from "../support/storage.js";

const { signal } = new AbortController();

/** A machine's handlers, and a server's side of the link that believes the machine to allow everything. */
function linked(flags = {}, replacements = []) {
  const workspace = temporaryFolder();
  const git = commitFiles(workspace, { README: "A shop.\n", "check.sh": "exit 0 # private" });
  const settings = resolveSettings(
    { data: temporaryFolder(), workspace, "allow-exec": true, "no-sandbox": !hasSandbox, ...flags },
    {},
  );
  const socketTo = (link) => ({
    send: (frame) => queueMicrotask(() => link().receive(frame)),
    close: () => link().close(),
  });
  const near = new Link(socketTo(() => far));
  const far = new Link(
    socketTo(() => near),
    (channel) =>
      serveCall(channel, settings.limits, (name) =>
        handlers.find(({ operation }) => operation.name === name),
      ),
  );
  const folders = new Map();
  const handlers = [
    ...replacements,
    ...handlersFor({ executor: createExecutor(settings), settings, folders, ended: far.ended }),
  ];
  onTestFinished(() => near.close());
  const remote = new Remote("laptop", settings.limits, () => near.open());
  return {
    ...remoteExecutor(remote, { workspace, allow_exec: true }),
    workspace,
    git,
    folders,
    cut: () => near.close(),
  };
}

test("a machine moves a branch only to what it has merged onto its tip, and not after that was settled", async () => {
  const { repository, git, workspace } = linked();
  const { tip } = await repository.openBranch(BRANCH, signal);
  writeFiles(workspace, { README: "Better.\n" });
  git("commit", "--quiet", "--all", "--message=Work");
  const work = git("rev-parse", "HEAD");
  await expect(repository.advance(BRANCH, tip, work)).rejects.toMatchObject({ code: "forbidden" });

  const checkout = await repository.checkOut(tip);
  const { commit } = await checkout.merge(work, "Merged\n");
  await checkout.remove();
  await expect(repository.advance("main", work, commit)).rejects.toMatchObject({ code: "forbidden" });
  await expect(repository.advance("main", tip, commit)).rejects.toMatchObject({
    details: { argument: "branch" },
  });
  expect(await repository.isOnBranch(commit, BRANCH)).toBe(false);
  await expect(repository.advance(BRANCH, tip, commit)).rejects.toMatchObject({ code: "forbidden" });
  expect(git("rev-parse", BRANCH, "main")).toBe(`${tip}\n${work}`);

  for (const name of ["../tags/x", "main~1", "-f", "HEAD", "refs/heads/main", "a b"])
    for (const ask of [
      repository.tip,
      repository.requireTip,
      (branch) => repository.advance(branch, tip, tip),
    ])
      await expect(ask(name), name).rejects.toThrow("is not a branch's name");
  for (const name of ["HEAD", "--all", tip.slice(0, 12)])
    await expect(repository.checkOut(name), name).rejects.toThrow("does not fit");
});

test("a checkout is named by a handle, and goes with its link", async () => {
  const { repository, runProcess, git, folders, cut } = linked();
  const checkout = await repository.checkOut(git("rev-parse", "HEAD"));
  const path = folders.get(checkout.folder);
  const runIn = (cwd) => runProcess({ command: { shell: "test -f README" }, cwd, isTest: true, signal });
  expect(await runIn(checkout.folder)).toMatchObject({ exitCode: 0 });
  await expect(runIn(path)).rejects.toMatchObject({ code: "forbidden" });
  expect(readFileSync(join(path, "README"), "utf8")).toBe("A shop.\n");
  cut();
  await expect(checkout.remove()).rejects.toMatchObject({ details: { state: "interrupted" } });
  await expect.poll(() => existsSync(path), { timeout: 30_000 }).toBe(false);
});

test("a machine gives names and hashes from within its workspace, as far as its own flags allow", async () => {
  const { tracer, fingerprint, workspace } = linked();
  const outside = temporaryFolder();
  writeFiles(outside, { "secret.json": "{}" });
  symlinkSync(outside, join(workspace, "link"));
  const commands = { tests: [{ command: "sh check.sh", decides: true }] };
  const definition = await tracer.trace(commands);
  expect(Object.keys(definition.readings)).toEqual(["check.sh"]);
  expect(JSON.stringify(definition)).not.toContain("private");
  for (const folder of [outside, "..", "link"])
    expect(await tracer.read([{ folder, path: "**/*.json" }])).toEqual({});
  await expect(fingerprint([outside])).rejects.toThrow("not a path within the workspace");

  const strict = linked({ "allow-exec": false });
  await expect(strict.tracer.trace(commands)).rejects.toMatchObject({ code: "disabled" });
  await expect(strict.repository.openBranch(BRANCH, signal)).rejects.toMatchObject({ code: "disabled" });
  expect(strict.git("branch", "--list", BRANCH)).toBe("");
});

test("a server takes from a machine only commits and texts that it can store", async () => {
  const { repository, fingerprint } = linked({}, [
    { operation: TIP, run: async () => "--upload-pack=sh" },
    { operation: FINGERPRINT, run: async () => [["a\0b", "hash"]] },
  ]);
  await expect(repository.tip(BRANCH)).rejects.toThrow("cannot read");
  await expect(fingerprint(["a"])).rejects.toThrow("cannot read");
});
