import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { git } from "../../../executor/git.js";
import { GrammarError } from "../../../kernel/errors.js";
import { tipOf } from "./worktree.js";

// A worktree shares its branches with the repository, so a command could put untested work on the target.

type Guarded = Record<"repository" | "target" | "gitDir", string>;

/** Git takes hooks from one folder only, so ours pass these on to the user's own. */
const USERS_HOOKS = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
  commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite reference-transaction`;
/** The entries of a reflog that made a commit, and did not just move to one. */
const MADE =
  /^(?:commit|cherry-pick|revert|am)\b|^[^:]*\((?:pick|continue|reword|squash|fixup)\):|: Merge made by/;

const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

const hookScript = (target: string, usersSettings: number): string => `#!/bin/sh
target=${shellWord(`refs/heads/${target}`)}
name=\${0##*/}
if [ "$name" = post-checkout ] && [ "$(git symbolic-ref -q HEAD)" = "$target" ]; then
  git update-ref --no-deref -m detach HEAD HEAD
  echo "Only the server moves $target, so HEAD is detached at its tip." >&2
fi
users=$(GIT_CONFIG_COUNT=${usersSettings} git rev-parse --git-path "hooks/$name")
if [ "$name" = reference-transaction ]; then
  updates=$(cat)
  if [ "$1" = prepared ] && printf '%s\\n' "$updates" | cut -d ' ' -f 3 | grep -qxF "$target"; then
    echo "Only the server moves $target. Leave your work in this folder, and exit." >&2
    exit 1
  fi
  if [ -x "$users" ]; then printf '%s\\n' "$updates" | "$users" "$@"; fi
elif [ -x "$users" ]; then
  exec "$users" "$@"
fi
`;

/** Writes hooks into `folder`, and gives the variables that make git use them in this worktree alone. */
export async function guardTarget(
  { target, gitDir }: Guarded,
  folder: string,
): Promise<Record<string, string>> {
  const count = Number(process.env.GIT_CONFIG_COUNT) || 0;
  mkdirSync(folder, { recursive: true });
  for (const name of USERS_HOOKS.split(/\s+/))
    writeFileSync(join(folder, name), hookScript(target, count), { mode: 0o700 });
  const file = join(folder, "config");
  // Packing refs would look to the hook like a change to the target.
  for (const setting of [
    ["core.hooksPath", folder],
    ["gc.auto", "0"],
  ])
    await git(folder, ["config", "--file", file, ...setting]);
  return {
    GIT_CONFIG_COUNT: String(count + 1),
    [`GIT_CONFIG_KEY_${count}`]: `includeIf.gitdir:${gitDir.replace(/[[*?\\]/g, "\\$&")}.path`,
    [`GIT_CONFIG_VALUE_${count}`]: file,
  };
}

/** For what gets past the hooks, such as a push. The server squashes, so it never lands a command's own commit. */
export async function requireTargetUntouched({ repository, target, gitDir }: Guarded, since: string) {
  const tip = await tipOf(repository, target);
  if (!tip || tip === since) return;
  const lines = async (args: string[]): Promise<string[]> =>
    (await git(repository, args, { env: { GIT_DIR: gitDir }, allow: [128] })).output.split("\n");
  const reflog = await lines(["log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]);
  const made = new Set(
    reflog.filter((line) => MADE.test(line.replace(/^\w+ /, ""))).map((line) => line.split(" ")[0]),
  );
  const stray = (await lines(["rev-list", tip, `^${since}`, "--"])).findLast((commit) => made.has(commit));
  if (!stray) return;
  throw new GrammarError(
    "invalid",
    `The command put its own commit ${stray.slice(0, 12)} on ${target}, untested.`,
    `Take it off the branch before the next run. \`git reflog ${target}\` shows where the branch was.`,
  );
}
