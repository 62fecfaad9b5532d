import { expect } from "vitest";
import { clientOf } from "./client.js";
import { commandPlace, commandSettings } from "./machine.js";
import { startServer } from "./server.js";
import { temporaryFolder } from "./storage.js";
import { mint } from "./tokens.js";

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

/** A server with a workspace, and a worker's token. On workerd only `runsCommands` gives it one, on a machine. */
export async function startWork({ runsCommands = false, ...settings } = {}) {
  const workspace = temporaryFolder();
  const server = await startServer({ ...commandSettings(workspace), ...settings });
  const place = runsCommands ? await commandPlace(server, workspace) : {};
  const worker = await mint(server, "pfx:WORK_");
  const tryCreate = (fields, by = server) =>
    by.request("POST", "/api/work/task", {
      objective: "Do the thing.",
      acceptance: [PASSES],
      ...place,
      ...fields,
    });
  return {
    server,
    worker,
    workspace,
    place,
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
