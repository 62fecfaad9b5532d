// An MCP server of the revisions that open with `initialize`, written to the wire so that it can misbehave.
import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

/** What `isRunning` takes for a process that may be in a sandbox. */
export const processName = (pid = process.pid) => `${pid}@${process.env.PROCESS_TREE_ID}`;

export const text = (value) => ({
  content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }],
});

export const tool = (name, more = {}) => ({
  name,
  description: `The ${name} tool.`,
  inputSchema: { type: "object", additionalProperties: true },
  ...more,
});

/** What tools do, by name. Any other listed tool answers with its arguments. */
const BEHAVIOURS = {
  give: ({ result }) => result,
  /** Answers with this JSON text as its structured content, digit for digit, and with the request as it came. */
  raw: ({ json }, { line }) => ({
    ...text(line),
    structuredContent: `RAW${Buffer.from(json).toString("hex")}`,
  }),
  whoami: (_, { session }) =>
    text({
      pid: processName(),
      cwd: process.cwd(),
      env: process.env,
      argv: process.argv.slice(2),
      session: session.id,
    }),
  set: ({ value }, { session }) => text(Object.assign(session, { value }).value),
  get: (_, { session }) => text(session.value ?? "nothing"),
  async tick({ times, everyMs, message }, { notify, progressToken }) {
    for (let progress = 1; progress <= times; progress++) {
      await sleep(everyMs);
      if (progressToken !== undefined)
        notify("notifications/progress", { progressToken, progress, total: times, message });
    }
    return text("ticked");
  },
  /** Runs until it is cancelled or `release` is called. */
  wait: ({ name }, { state, session, id }) =>
    new Promise((resolve) => state.waiting.set(name, { session, id, resolve })),
  release({ name }, { state }) {
    state.waiting.get(name).resolve(text(name));
    state.waiting.delete(name);
    return text("released");
  },
  waiting: (_, { state }) => text({ waiting: [...state.waiting.keys()], cancelled: state.cancelled }),
  set_tools({ tools }, { state, notify }) {
    state.tools = tools;
    notify("notifications/tools/list_changed");
    return text("set");
  },
  spawn: ({ detached }) =>
    text({
      child: processName(
        spawn(process.execPath, ["-e", "setTimeout(() => {}, 120000)"], { detached, stdio: "ignore" }).pid,
      ),
    }),
  crash({ saying }) {
    process.stderr.write(`${saying} ${process.env.API_KEY ?? ""}\n`, () => process.exit(3));
    return new Promise(() => {});
  },
  drop: (_, { drop }) => new Promise(drop),
};

/** `tools` is the list, in pages of `pageSize`. A listing waits for `listingHeld`, and fails with `listingError`. */
export const newState = (options = {}) => ({
  tools: ["echo", ...Object.keys(BEHAVIOURS)].map((name) => tool(name)),
  revision: "2025-11-25",
  pageSize: Number.POSITIVE_INFINITY,
  waiting: new Map(),
  cancelled: [],
  calls: [],
  listings: 0,
  ...options,
});

/** Handles one message. `send` takes JSON text, and `drop` cuts the connection. */
export async function receive(state, session, line, { send, drop }) {
  const { id, method, params = {} } = JSON.parse(line);
  const write = (message) =>
    send(
      JSON.stringify({ jsonrpc: "2.0", ...message }).replace(/"RAW([0-9a-f]+)"/, (_, hex) =>
        Buffer.from(hex, "hex"),
      ),
    );
  const notify = (name, given) => write({ method: name, params: given });
  if (state.silent) return new Promise(() => {});
  if (method === "notifications/cancelled") {
    for (const [name, call] of state.waiting)
      if (call.session === session && call.id === params.requestId && state.waiting.delete(name))
        state.cancelled.push(name);
  }
  if (id === undefined) return;
  if (method === "initialize") {
    const serverInfo = { name: "mock", version: "1" };
    return write({
      id,
      result: { protocolVersion: state.revision, capabilities: { tools: { listChanged: true } }, serverInfo },
    });
  }
  if (method === "tools/list") {
    const start = Number(params.cursor ?? 0);
    if (start === 0) state.listings++;
    await state.listingHeld;
    if (state.listingError) return write({ id, error: { code: -32603, message: state.listingError } });
    const end = start + state.pageSize;
    return write({
      id,
      result: {
        tools: state.tools.slice(start, end),
        nextCursor: end < state.tools.length ? `${end}` : undefined,
      },
    });
  }
  if (method !== "tools/call") return write({ id, error: { code: -32601, message: "No such method." } });
  const behaviour = BEHAVIOURS[params.name] ?? (state.tools.some(({ name }) => name === params.name) && text);
  if (!behaviour) return write({ id, error: { code: -32602, message: `No tool ${params.name}.` } });
  state.calls.push(params.name);
  const context = { state, session, id, line, notify, drop, progressToken: params._meta?.progressToken };
  write({ id, result: await behaviour(params.arguments ?? {}, context) });
}
