/** @module-tag stress */
import { expect, test } from "vitest";
import { runCli } from "../support/cli.js";
import { shop } from "../support/scripted-run.js";

const TARGET = "grammar/accepted";

test("the target catches up with the branch that it follows, or the run says why not", async () => {
  const { sh, attempt } = await shop();
  await attempt("a", "true", "touch first");
  sh(`git merge -q ${TARGET}; echo two > a; git commit -qam Two`);
  expect(await attempt("b", "true", "grep two a; echo b > b")).toMatchObject({ accepted: ["b"], notes: [] });
  expect(sh(`git log --format=%s ${TARGET}`)).toBe("Do b\nTwo\nDo a\nStart");

  sh(
    "echo three > a; git commit -qam Three; git checkout -qb idea; touch idea; git add .; git commit -qm Idea",
  );
  expect(await attempt("c", "true", "grep three a; test -f b -a ! -f idea")).toMatchObject({
    accepted: ["c"],
    notes: [expect.stringContaining("since it follows main")],
  });

  sh("git checkout -q main; echo mine > b; git add .; git commit -qm Clash");
  expect((await attempt("d", "true", "grep -x b b")).notes).toEqual([
    expect.stringMatching(/cannot catch up with main.*They conflict in b\./),
  ]);
}, 180_000);

test("a target that lost a landing stops the run, and each of the two commands that it gives works", async () => {
  const { sh, add, run, attempt } = await shop();
  await attempt("a", "true", "touch first");
  sh(`git branch -f ${TARGET} main`);
  await add("b", "true");
  const stopped = await run("touch second");
  expect(stopped).toMatchObject({
    outcome: "stopped",
    message: expect.stringContaining("was moved, and has lost the accepted work of a."),
  });
  const [mend, goOn] = stopped.fix.match(/(?<=run `).*?(?=`)/g);
  sh(mend);
  expect(await run("test -f first; touch second")).toMatchObject({ accepted: ["b"] });

  sh(`git branch -D ${TARGET}`);
  await add("c", "true");
  expect((await run("true")).message).toContain("was deleted, and has lost the accepted work of a, b.");
  expect(sh(`git branch --list ${TARGET}`)).toBe("");
  sh(goOn);
  expect(await run("test ! -f first")).toMatchObject({ accepted: ["c"] });
}, 180_000);

test("a target that was squashed into main and deleted has lost nothing", async () => {
  const { sh, attempt } = await shop();
  await attempt("a", "true", "touch first");
  sh(`git merge --squash ${TARGET}; git commit -qm Squashed; git branch -D ${TARGET}`);
  expect(await attempt("b", "true", "test -f first")).toMatchObject({ accepted: ["b"], notes: [] });
}, 120_000);

test("--no-keep-green lets an earlier task's test break, and the next report says that it was failing", async () => {
  const { add, run, attempt, env } = await shop();
  await attempt("first", "test -f x", "touch x");
  await add("careless", "true");
  expect((await run("rm x", "--no-keep-green")).accepted).toEqual(["careless"]);
  expect((await attempt("later", "true", "touch y")).accepted).toEqual(["later"]);
  const { stdout } = await runCli(["work", "report"], { env });
  expect(stdout).toMatch(/Changed `y`.*Already failing before this task: first stays done/s);
}, 180_000);
