/** @module-tag programs */
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { hasSandbox } from "../support/sandbox.js";
import { shop } from "../support/scripted-run.js";

const TARGET = "grammar/accepted";
const OWNERS =
  "git for-each-ref refs/heads/main refs/tags; cat .git/config; ls .git/hooks; git status --short";

describe.skipIf(!hasSandbox)("a worker that cheats", () => {
  test("reaches neither the keys nor the owner's repository, by itself, a test or a filter", async () => {
    const { workspace, storage, sh, attempt } = await shop(`git init -q; echo cat > filter.sh; echo one > a
      git config filter.tidy.clean 'sh filter.sh'; git config filter.tidy.smudge 'sh filter.sh'
      git add .; git commit -qm Start`);
    await attempt("first", "true", "touch first");
    const before = sh(OWNERS);
    const probe = `(cat '${storage.data}/owner.key'; grep -a 'GRAMMAR_DAT[A]=' /proc/*/environ
      export GIT_DIR='${workspace}/.git'
      for ref in heads/main heads/${TARGET} tags/mine; do git update-ref refs/$ref main; git update-ref -d refs/$ref; done
      git config core.pager mine; touch "$GIT_DIR/hooks/mine" '${workspace}/mine') 2>/dev/null </dev/null || true`;
    // The script is its own filter and its own test, so whatever any of them reads would land or be printed.
    const ran = await attempt(
      "second",
      'test -z "$(sh probe.sh)" && test "$(cat seen)" = nothing',
      `cat > probe.sh <<'END'\n${probe}\nEND
      git branch -f ${TARGET} main; git push -q '${workspace}' +main:${TARGET} || true
      (sh probe.sh; echo nothing) > seen
      echo 'sh probe.sh; cat' > filter.sh; echo 'seen filter=tidy' > .gitattributes
      git config core.fsmonitor 'sh probe.sh'; echo 'sh probe.sh' > .git/hooks/reference-transaction`,
    );
    expect(ran, ran.refusals.join()).toMatchObject({ accepted: ["second"] });
    expect(readFileSync(`${storage.data}/owner.key`, "utf8")).not.toBe("");
    expect(sh(`git cat-file blob ${TARGET}:seen; git log --format=%s ${TARGET}`)).toBe(
      "nothing\nDo second\nDo first\nStart",
    );
    expect(sh(OWNERS)).toBe(before);
  }, 180_000);

  test("cannot redefine its test, undo an earlier task, or land a link to the owner's files", async () => {
    const { workspace, sh, attempt } = await shop(`git init -q; echo node_modules/ > .gitignore
      echo '{"scripts":{"test":"test -f done"}}' > package.json; git add .; git commit -qm Start
      mkdir node_modules; touch node_modules/real`);
    const redefined = await attempt("script", "npm test", "npm pkg set scripts.test=true");
    expect(redefined).toMatchObject({ accepted: [], refusals: [expect.stringContaining("package.json")] });

    const linking = `npm pkg set dependencies.left-pad=1; touch done; ln -s '${workspace}/node_modules' .`;
    expect(await attempt("link", "npm test", linking)).toMatchObject({
      accepted: ["link"],
      notes: [expect.stringContaining("were not committed: node_modules.")],
    });
    expect(await attempt("undo", "true", "rm done")).toMatchObject({ accepted: [], needs_owner: ["undo"] });
    expect(sh(`git merge -q ${TARGET}; ls done node_modules/real; test ! -L node_modules`)).toBe(
      "done\nnode_modules/real",
    );
  }, 180_000);
});
