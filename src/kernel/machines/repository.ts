// The operations by which a task's files are checked and its work is landed, and the server's side of them.
import { z } from "zod";
import type { Checkout, Executor, Repository } from "../host/executor.js";
import type { Tracer } from "../host/tracer.js";
import { unreadable } from "./failures.js";
import { operation } from "./operation.js";
import type { MachineFacts } from "./processes.js";
import type { Remote } from "./remote.js";

// A message's size is bounded as a whole. What a machine says is stored, so each text must be one that can be.
const text = z
  .string()
  .max(20_000)
  .refine((value) => value.isWellFormed() && !value.includes("\0"));
const texts = z.array(text);
const commit = z.string().regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/);
const branch = text.max(200);
const count = z.int().min(0);
/** Names a checkout for as long as the call that made it lasts. */
const handle = z.uuid();
/** The workspace, unless a checkout is named. */
const folder = { checkout: handle.optional() };

/** Any name can be a file's, `__proto__` too, so these travel as pairs. */
const byName = <Value extends z.ZodType>(value: Value) =>
  z
    .array(z.tuple([text, value]))
    .transform((pairs) => Object.fromEntries(pairs) as Record<string, z.output<Value>>);

const flag = z.boolean().optional();
const parts = z.array(
  z.object({
    folder: text,
    path: text,
    exact: flag,
    view: z.tuple([text], text).optional(),
    installed: flag,
    atInstall: flag,
  }),
);
const readings = byName(z.object({ path: text, hash: text, installed: flag }));

export const LOCATE = operation("workspace.locate", {
  request: z.null(),
  answer: z.object({ path: text, id: text }),
});
export const FINGERPRINT = operation("files.fingerprint", {
  request: z.object({ ...folder, paths: texts }),
  answer: byName(text),
});
export const TRACE = operation("files.trace", {
  request: z.object({
    ...folder,
    setup: z.string().optional(),
    tests: z.array(z.object({ command: z.string(), decides: z.boolean() })),
  }),
  answer: z.object({ parts, readings }),
});
export const READ_PARTS = operation("files.read-parts", {
  request: z.object({ ...folder, parts }),
  answer: readings,
});

export const PLACE = operation("repository.place", {
  request: z.null(),
  answer: z.object({ repository: text, folder: text }),
});
export const OPEN_BRANCH = operation("branch.open", {
  request: branch,
  answer: z.object({ tip: commit, notice: text.optional() }),
});
export const REQUIRE_TIP = operation("branch.require-tip", { request: branch, answer: commit });
export const TIP = operation("branch.tip", { request: branch, answer: commit.nullable() });
export const OBTAIN = operation("commit.obtain", {
  request: z.object({ commit, task: text }),
  answer: z.boolean(),
});
export const IS_ON_BRANCH = operation("branch.has", {
  request: z.object({ commit, branch }),
  answer: z.boolean(),
});
export const ADVANCE = operation("branch.advance", {
  request: z.object({ branch, from: commit, to: commit }),
  answer: z.boolean(),
});

/** The checkout lasts as long as the call does, so neither a lost link nor a dead node leaves one behind. */
export const CHECK_OUT = operation("checkout.hold", {
  request: commit,
  item: handle,
  input: z.literal("remove"),
  answer: z.null(),
});
export const MERGE = operation("checkout.merge", {
  request: z.object({ checkout: handle, commit, message: z.string() }),
  answer: z.union([
    z.object({ conflicts: texts }),
    z.object({ unsafe: texts }),
    z.object({
      commit,
      size: z.object({ files: count, insertions: count, deletions: count }),
      altered: texts,
    }),
  ]),
});
export const RESTORE = operation("checkout.restore", {
  request: z.object({ checkout: handle, paths: texts }),
  answer: z.null(),
});

/** The parts of a machine's executor that tasks use. The machine checks its own flags again. */
export function remoteFiles(
  remote: Remote,
  { workspace, allow_exec }: MachineFacts,
): Pick<Executor, "repository" | "fingerprint" | "tracer" | "locateWorkspace"> {
  return {
    repository: workspace ? remoteRepository(remote) : undefined,
    locateWorkspace: workspace ? () => remote.call(LOCATE, null) : undefined,
    fingerprint: workspace || allow_exec ? (paths) => remote.call(FINGERPRINT, { paths }) : undefined,
    tracer: allow_exec ? remoteTracer(remote) : undefined,
  };
}

const remoteTracer = (remote: Remote, checkout?: string): Tracer => ({
  trace: (commands) => remote.call(TRACE, { checkout, ...commands }),
  read: async (parts) => (parts.length > 0 ? remote.call(READ_PARTS, { checkout, parts }) : {}),
});

const remoteRepository = (remote: Remote): Repository => ({
  place: () => remote.call(PLACE, null),
  openBranch: (branch, signal) => remote.call(OPEN_BRANCH, branch, { signal }),
  requireTip: (branch) => remote.call(REQUIRE_TIP, branch),
  tip: async (branch) => (await remote.call(TIP, branch)) ?? undefined,
  obtain: (commit, task) => remote.call(OBTAIN, { commit, task }),
  isOnBranch: (commit, branch) => remote.call(IS_ON_BRANCH, { commit, branch }),
  advance: (branch, from, to) => remote.call(ADVANCE, { branch, from, to }),
  checkOut: (commit) => remoteCheckout(remote, commit),
});

async function remoteCheckout(remote: Remote, base: string): Promise<Checkout> {
  const call = await remote.open(CHECK_OUT, base);
  const first = await call.next();
  if ("answer" in first) throw unreadable(remote.name);
  const checkout = first.item;
  return {
    folder: checkout,
    tracer: remoteTracer(remote, checkout),
    fingerprint: (paths) => remote.call(FINGERPRINT, { checkout, paths }),
    merge: (commit, message) => remote.call(MERGE, { checkout, commit, message }),
    restore: async (paths) => void (await remote.call(RESTORE, { checkout, paths })),
    async remove() {
      call.send("remove");
      await call.next().finally(call.close);
    },
  };
}
