import { absent, inState, repeated, unequal } from "../compare.js";

export const LOGS = ["db:log-a", "db:log-b"];

export async function checkWrites(stored) {
  for (const each of [checkKeys, checkObjects, checkRows, checkTokens, checkTasks]) await each(stored);
}

async function checkKeys({ told, upstream, servers, none }) {
  // A key whose every answer was a success needs no more asking.
  const unsettled = told.keys.filter(({ answers }) => !answers.every(({ ok }) => ok));
  for (const server of servers) for (const { send, answers } of unsettled) answers.push(await send(server));
  const receiptsOf = ({ answers }) => new Set(answers.filter(({ ok }) => ok).map(({ receipt }) => receipt));
  none(
    "Idempotency keys that no longer get a receipt",
    unsettled.filter(({ answers }) => !answers.at(-1).receipt),
  );
  none(
    "Idempotency keys with two successful receipts",
    told.keys.filter((key) => receiptsOf(key).size > 1),
  );
  none(
    "Requests that reached the upstream twice",
    [...upstream.timesSeen].filter(([, times]) => times > 1),
  );
}

async function checkObjects({ told, receipts, all, none }) {
  const logs = (await all("select path, content from objects")).filter(({ path }) => LOGS.includes(path));
  const lines = logs.flatMap(({ content }) => content.split("\n").filter(Boolean));
  const versions = (await all("select receipt from object_versions where path like 'db:log-%'")).map(
    ({ receipt }) => receipt,
  );
  const writes = inState(receipts, "OBJECT_MUTATE", "ok")
    .filter(({ parent }) => !parent)
    .map(({ id }) => id);
  none("Acknowledged object writes that are missing", absent(told.lines, lines));
  none("Object writes applied twice", repeated(lines));
  none("Object versions without a receipt", absent(versions, writes));
  none("Receipts without their object version", absent(writes, versions));
  none("Objects that differ from their receipts", unequal(lines.length + LOGS.length, writes.length));
}

async function checkRows({ told, receipts, all, none }) {
  const keys = (await all("select key from directory where key like 'PAIR%'")).map(({ key }) => key);
  const halves = (pairs) => pairs.flatMap((pair) => [`${pair}_A`, `${pair}_B`]);
  none("Acknowledged rows that are missing", absent(halves(told.pairs), keys));
  none("Imports half applied", absent(halves(keys.map((key) => key.slice(0, -2))), keys));
  none(
    "Imports that differ from their receipts",
    unequal(keys.length / 2, inState(receipts, "DIR_IMPORT", "ok").length),
  );
}

async function checkTokens({ told, receipts, all, none }) {
  const tokens = await all("select id, uses, uses_left from tokens where uses is not null");
  const calls = new Map();
  for (const { actor } of inState(receipts, "ECHO", "ok")) calls.set(actor, (calls.get(actor) ?? 0) + 1);
  none(
    "Acknowledged tokens that are missing",
    absent(
      told.tokens,
      tokens.map(({ id }) => id),
    ),
  );
  none(
    "Tokens that differ from their receipts",
    unequal(tokens.length, inState(receipts, "TOKEN_MINT", "ok").filter(({ parent }) => !parent).length),
  );
  none(
    "Tokens with more calls than uses spent",
    tokens.filter(({ id, uses, uses_left }) => uses_left < 0 || calls.get(id) > uses - uses_left),
  );
}

/** Landings have their own checks, and a repair can complete with its parent. */
async function checkTasks({ told, all, none }) {
  const tasks = await all(`select t.task_id, t.state, t.parent_task, r.state as submission, k.id as lease
    from tasks t left join receipts r on r.id = t.submission left join tokens k on k.id = t.lease_id
    where t.landing is null`);
  const completed = tasks.filter(({ state }) => state === "completed");
  const ids = (some) => some.map(({ task_id }) => task_id);
  none("Acknowledged tasks that are missing", absent(told.tasks, ids(tasks)));
  none("Accepted tasks that are not completed", absent(told.completed, ids(completed)));
  none(
    "Repairs of work that was sound",
    tasks.filter(({ parent_task }) => told.tasks.includes(parent_task)),
  );
  none("Tasks accepted twice", repeated(told.completed));
  none(
    "Tasks completed without a receipt",
    completed.filter(({ submission, parent_task }) => !parent_task && submission !== "ok"),
  );
  none(
    "Tasks leased without a token",
    tasks.filter(({ state, lease }) => state === "leased" && !lease),
  );
}
