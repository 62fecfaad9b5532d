// A lease through the HTTP door, among few open tasks and among many. Leases are interleaved and medians reported.
//
// In both queues, three tasks in ten are blocked and of higher priority.
import { loadavg } from "node:os";
import { machine, OWNER_KEY, percentile, startGrammar } from "./harness.js";

const SIZES = [1000, Number(process.argv[2] ?? 100_000)];
const TASKS_AN_IMPORT = 1000;
const WARM_UP_ROUNDS = 2;
const ROUNDS = 10;
const LEASES_A_ROUND = 50;
const OWNER = { "x-terminal-key": OWNER_KEY };

async function request(url, path, body, credential = OWNER) {
  const response = await fetch(url + path, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...credential },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!answer.ok) throw new Error(`${path} failed: ${JSON.stringify(answer)}`);
  return answer;
}

/** Three in ten outrank every ready task but wait for the first, which is last in the queue. */
function taskAt(index) {
  const isBlocked = index % 10 >= 7;
  return {
    task_id: `t${index}`,
    objective: `Task ${index}`,
    acceptance: [{ call: "ECHO", args: ["done"] }],
    priority: index === 0 ? 9 : isBlocked ? 1 : 2 + (index % 4),
    depends_on: isBlocked ? ["t0"] : [],
  };
}

async function fill(url, size) {
  const tasks = Array.from({ length: size }, (_, index) => taskAt(index));
  for (let start = 0; start < size; start += TASKS_AN_IMPORT)
    await request(url, "/api/work/tasks", { tasks: tasks.slice(start, start + TASKS_AN_IMPORT) });
  const queue = tasks.filter((task) => task.depends_on.length === 0).sort((a, b) => a.priority - b.priority);
  const { counts } = await request(url, "/api/work/bootstrap");
  if (counts.open !== size || counts.ready !== queue.length)
    throw new Error(`Wrong counts: ${JSON.stringify(counts)}`);
  const { token } = await request(url, "/api/tokens", { scope: "pfx:WORK_" });
  return { url, size, queue, worker: { authorization: `Bearer ${token}` }, times: [] };
}

/** Each lease must be of the task next in order. They are released afterwards, so the boards keep their sizes. */
async function round(boards, isMeasured) {
  const held = [];
  for (let place = 0; place < LEASES_A_ROUND; place++) {
    for (const { url, queue, worker, times } of place % 2 ? boards : boards.toReversed()) {
      const sent = performance.now();
      const { task, lease_token } = await request(url, "/api/work/lease", { agent: "bench" }, worker);
      if (isMeasured) times.push(performance.now() - sent);
      if (task?.task_id !== queue[place].task_id) throw new Error(`A wrong task: ${JSON.stringify(task)}`);
      held.push([url, `/api/work/task/${task.task_id}/release`, { lease_token }, worker]);
    }
  }
  for (const release of held) await request(...release);
}

if (process.env.BENCH_DATABASE_URL)
  throw new Error("This benchmark needs two databases, and runs on SQLite only.");
const servers = [];
try {
  console.log(`${machine()}, SQLite`);
  const boards = [];
  for (const size of SIZES) {
    servers.push(await startGrammar());
    const started = performance.now();
    boards.push(await fill(servers.at(-1).url, size));
    console.log(`Created ${size} tasks in ${((performance.now() - started) / 1000).toFixed(1)} s.`);
  }
  for (let count = -WARM_UP_ROUNDS; count < ROUNDS; count++) await round(boards, count >= 0);
  for (const { size, queue, times } of boards) {
    const [p50, p99] = [0.5, 0.99].map((share) => percentile(times, share).toFixed(2));
    console.log(
      `${size} open tasks (${size - queue.length} blocked): median ${p50} ms, p99 ${p99} ms, of ${times.length} leases`,
    );
  }
  const [few, many] = boards.map(({ times }) => percentile(times, 0.5));
  console.log(`Ratio of the medians: ${(many / few).toFixed(2)}. Load: ${loadavg()[0].toFixed(1)}.`);
} finally {
  for (const server of servers) await server.stop();
}
