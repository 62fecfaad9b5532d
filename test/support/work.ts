import { expect } from "vitest";
import { clientOf } from "./client.js";
import { startServer } from "./server.js";
import { onWorkerd, temporaryFolder } from "./storage.js";
import { mint } from "./tokens.js";
import { needsNode } from "./workerd/running.js";

/** A test that passes when the evidence's `word` is the given one. */
export const wantsWord = (word, fields = {}) => ({
  call: "ECHO",
  args: ["$evidence.word"],
  expect: `@ == '${word}'`,
  ...fields,
});
export const PASSES = { call: "ECHO", args: ["fine"] };

/** Leases as a worker, and gives the answer with that lease's actions. */
export async function leaseAs(worker, body = {}) {
  const leased = await worker.request("POST", "/api/work/lease", { agent: "tester", ...body });
  expect(leased, leased.http.text).toMatchObject({ ok: true });
  const { task, lease_token } = leased;
  const act = (action) => (fields) =>
    worker.request("POST", `/api/work/task/${task.task_id}/${action}`, { lease_token, ...fields });
  return {
    ...leased,
    text: leased.http.text,
    id: task?.task_id,
    client: clientOf(worker.url, { authorization: `Bearer ${lease_token}` }),
    submit: (evidence) => act("submit")({ evidence }),
    heartbeat: act("heartbeat"),
    release: act("release"),
    fail: act("fail"),
  };
}

/** A server with a workspace where its host can have one, and a worker's token. */
export async function startWork(settings = {}) {
  const workspace = temporaryFolder();
  const server = await startServer({ ...(!onWorkerd && { workspace, allowExec: true }), ...settings });
  const worker = await mint(server, "pfx:WORK_");
  const tryCreate = (fields, by = server) =>
    by.request("POST", "/api/work/task", { objective: "Do the thing.", acceptance: [PASSES], ...fields });
  return {
    server,
    worker,
    get workspace() {
      if (onWorkerd) throw needsNode("uses the server's own workspace");
      return workspace;
    },
    tryCreate,
    async create(fields, by) {
      const created = await tryCreate(fields, by);
      expect(created, created.http.text).toMatchObject({ ok: true });
      return created.task.task_id;
    },
    lease: (body) => leaseAs(worker, body),
    task: async (id) => (await server.get(`/api/work/task/${id}`)).task,
  };
}
