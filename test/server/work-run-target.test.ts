/** @module-tag stress */
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { envOf, runCli } from "../support/cli.js";
import { newStorage, temporaryFolder } from "../support/storage.js";

const TARGET = "grammar/accepted";

async function night(script: string, flags: string[] = []) {
  const cwd = temporaryFolder();
  const notes = temporaryFolder();
  const sh = (line: string) => execFileSync("sh", ["-ec", line], { cwd, encoding: "utf8" }).trim();
  sh(`git init -q; git config user.name t; git config user.email t@example.com
    git commit -q --allow-empty -m Start; mkdir -p .git/hooks`);
  writeFileSync(join(cwd, ".git/hooks/pre-commit"), '#!/bin/sh\necho hooked >> "$NOTES/log"', {
    mode: 0o700,
  });
  const env = { ...envOf(await newStorage()), NOTES: notes, GRAMMAR_WORKSPACE: cwd, GRAMMAR_ALLOW_EXEC: "1" };
  const added = await runCli(["work", "add", "Good", "--id", "a", "--command", "test -f good"], { env });
  expect(added).toMatchObject({ code: 0 });
  const run = ["work", "run", "--json", "--worktree", "--until-empty", "--sandbox-allow", notes];
  const { json } = await runCli([...run, ...flags, "--", "sh", "-c", script], { env });
  return { json, sh, log: readFileSync(join(notes, "log"), "utf8") };
}

test("a command moves only its own repository's branches, and the owner's hooks run there", async () => {
  const { json, sh, log } = await night(`
    git checkout -q ${TARGET}; touch good; git add good; git commit -qm Untested
    git branch -f main HEAD; git branch -f master HEAD; git tag mine; git push -q . HEAD:other`);
  expect(log).toBe("hooked\n");
  expect(json).toMatchObject({ ok: true, accepted: ["a"] });
  expect(sh(`git log --format=%s ${TARGET}`)).toBe("Good\nStart");
  expect(sh("git log --all --format=%s; git tag")).not.toMatch(/Untested|mine/);
}, 60_000);

test("when the owner checks the target out, the run stops and keeps the work, and does not redo it", async () => {
  // Here the command plays the owner, which a confined one could not.
  const script = `echo ran >> "$NOTES/log"; touch good
    env -i PATH="$PATH" git -C "$GRAMMAR_WORKSPACE" checkout -q ${TARGET}`;
  const { json, sh, log } = await night(script, ["--no-sandbox"]);
  expect(json).toMatchObject({ outcome: "stopped", message: expect.stringContaining("is checked out") });
  expect([log, sh("git ls-tree --name-only grammar/task/a")]).toEqual(["ran\n", "good"]);
}, 60_000);

test.each([
  ["goes", "", ""],
  ["stays if it holds more than was submitted", "touch later", "grammar/task/a"],
])(
  "the branch of a command that submits for itself %s",
  async (_, more, branches) => {
    const { json, sh, log } = await night(`touch good; git add good; git commit -qm Good; ${more}
    "${process.execPath}" -e 'fetch(process.env.GRAMMAR_URL + "/api/work/task/a/submit", {
      method: "POST",
      headers: { authorization: "Bearer " + process.env.GRAMMAR_TOKEN, "content-type": "application/json" },
      body: JSON.stringify({ commit: process.argv[1] }),
    }).then((answer) => answer.text()).then(console.log)' $(git rev-parse HEAD) >> "$NOTES/log"`);
    expect(log).toContain('"accepted":true');
    expect([json.accepted, sh("git branch --list 'grammar/task/*'")]).toEqual([["a"], branches]);
  },
  60_000,
);
