/**
 * @module-tag stress
 * @module-tag programs
 */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { spawnCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { addMachine, machineNamed, moveRow } from "../support/machine.js";
import { putToolRows } from "../support/mcp-upstream.js";
import { hasNamespaces, twoNetworks } from "../support/namespaces.js";
import { BRANCH, commitFiles, expectCompletedOnce, landedCommits } from "../support/night.js";
import { onPostgres, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { kill, PATIENTLY, tripwires } from "../support/tripwires.js";

if (process.env.CI && !hasNamespaces)
  throw new Error("No network namespace can be made with unshare, nsenter and ip, and CI may not skip that.");

const VICTIMS = ["server", "machine", "cable"];
const CALLS = ["command", "tool"];
const TASK_STEPS = ["testing", "before-move", "after-move"];
const ALL = VICTIMS.flatMap((victim) =>
  [...CALLS, ...TASK_STEPS].map((step) => ({ victim, step, id: `${victim}-${step}` })),
);
const seed = Number(process.env.FAULT_SEED ?? 1);
const [FAULTS] = fc.sample(fc.shuffledSubarray(ALL, { minLength: ALL.length }), { seed, numRuns: 1 });
const TASKS = FAULTS.filter(({ step }) => TASK_STEPS.includes(step)).map(({ id }) => id);

/** An MCP server whose one tool runs a command. */
const TOOL_SERVER = `require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const send = (reply) => id === undefined || console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  if (method === "initialize")
    send({ result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "shell", version: "1" } } });
  else if (method !== "tools/call") send({ error: { code: -32601, message: "No such method." } });
  else send({ result: { content: [{ type: "text", text: String(require("node:child_process").execSync(params.arguments.command)) }] } });
});`;

// The server's namespace cannot reach the tests' PostgreSQL.
test.runIf(hasNamespaces && !onPostgres)(
  "a machine in another network runs commands, an MCP server and tasks, and no kill or silence loses or doubles any",
  async () => {
    const network = await twoNetworks();
    const [workspace, temporary] = [temporaryFolder(), temporaryFolder()];
    const git = commitFiles(workspace, { README: "A shop.\n" });
    git("branch", BRANCH);
    const wires = tripwires(TASKS);
    const linesIn = (name) => {
      const file = join(wires.folder, name);
      return existsSync(file) ? readFileSync(file, "utf8").trimEnd().split("\n") : [];
    };

    const serve = (storage?) =>
      spawnServer([...network.serverFlags, "--limit", "machine_silence_seconds=6"], {
        within: network.server,
        storage,
      });
    let server = await serve();
    const owner = clientOf(network.urlForTest, { "x-terminal-key": server.ownerKey, connection: "close" });
    let log = "";
    function onMachine(args, env) {
      const child = spawnCli(args, { within: network.machine, cwd: workspace, env });
      child.stderr.on("data", (text) => {
        log += text;
      });
      return child;
    }
    const allow = ["--sandbox-allow", wires.folder];
    const env = {
      GRAMMAR_DATA: temporaryFolder(),
      GRAMMAR_TOKEN: await addMachine(owner),
      PATH: wires.PATH,
      TMPDIR: temporary,
    };
    const joinMachine = () =>
      onMachine(
        ["machine", "join", network.urlForMachine, "--workspace", ".", "--allow-exec", ...allow],
        env,
      );
    let machine = joinMachine();
    const until = (read, value) =>
      expect
        .poll(read, PATIENTLY)
        .toBe(value)
        .catch((error) => {
          throw new Error(`${error.message}\nThe machine and the run said:\n${log}`, { cause: error });
        });
    const isConnected = async () => (await machineNamed(owner)).connected;
    const taskOf = async (id) => (await owner.get(`/api/work/task/${id}`)).task;
    await until(isConnected, true);

    await moveRow(owner, "LOCAL_EXEC", "laptop");
    const toolServer = { command: process.execPath, args: ["-e", TOOL_SERVER] };
    await putToolRows(owner, "SHELL", toolServer, ["run"], { machine: "laptop", effect: "write" });
    const call = (step, command, headers?) =>
      owner.dispatch({ key: step === "tool" ? "SHELL_RUN" : "LOCAL_EXEC", args: { command } }, headers);
    /** On a loaded computer, a connected machine can be too slow to take a call, which then does not run. */
    async function onceTaken(send) {
      for (let tries = 1; ; tries++) {
        const answer = await send();
        if (!answer.away || tries === 10) return answer;
        await until(isConnected, true);
      }
    }
    const run = onMachine(["work", "run", "--worktree", ...allow, "--", wires.worker], {
      GRAMMAR_URL: network.urlForMachine,
      GRAMMAR_TOKEN: (await mint(owner, "pfx:WORK_")).token,
    });

    // A run that finds no server at its start gives up.
    await until(() => log.includes("Started 1 worker"), true);

    /** Strikes while a tripwire holds, lets that go, and brings all back once `meanwhile` has looked. */
    async function strike(victim, meanwhile = async () => {}) {
      await until(() => existsSync(join(wires.folder, "held")), true);
      if (victim === "cable") network.unplug();
      else await kill(victim === "server" ? server.child : machine);
      try {
        if (victim === "server") {
          // So that the server starts with its machine away.
          machine.kill("SIGSTOP");
          server = await serve(server.storage);
        }
        await until(isConnected, false);
        wires.letGo();
        await meanwhile();
      } finally {
        wires.letGo();
        machine.kill("SIGCONT");
      }
      if (victim === "cable") network.plugIn();
      if (victim === "machine") machine = joinMachine();
      await until(isConnected, true);
    }

    for (const { victim, step, id } of FAULTS) {
      wires.arm(step);
      if (CALLS.includes(step)) {
        const command = `echo ${id} >> '${wires.folder}/effects'; '${wires.trip}' ${step}`;
        const send = () => call(step, command, { "idempotency-key": id });
        const first = onceTaken(send).catch(() => undefined);
        await strike(victim, async () => {
          expect(await call(step, command), id).toMatchObject({ error: "unavailable", ran: false });
        });
        if (victim !== "server") expect(await first, id).toMatchObject({ error: "unavailable", ran: true });
        const { ok, receipt } = await send();
        expect(ok, id).toBe(false);
        await until(async () => (await owner.get(`/api/receipts/${receipt}`)).state, "interrupted");
        // Only the machine's namespace has this address.
        await until(
          async () => /10\.0\.0\.2\b/.test((await call(step, "cat /proc/net/fib_trie")).result),
          true,
        );
        continue;
      }
      const command = `echo ${id} >> '${wires.folder}/tested'; '${wires.trip}' testing; test -f parts/${id}`;
      // Its predecessor's test would be run again, and be counted.
      const replaces = TASKS.slice(0, TASKS.indexOf(id));
      const task = { task_id: id, objective: id, acceptance: [{ command }], protected: ["README"], replaces };
      expect(await onceTaken(() => owner.request("POST", "/api/work/task", task))).toMatchObject({
        task: { machine: "laptop" },
      });
      let tested: string[] = [];
      await strike(victim, async () => {
        tested = linesIn("tested");
        expect(await taskOf(id), id).toMatchObject({ state: "leased", attempts: 0, landing: null });
      });
      await until(async () => (await taskOf(id)).state, "completed");
      const landing = { commit: git("rev-parse", BRANCH), files: 1 };
      expect(await taskOf(id), id).toMatchObject({ attempts: 0, landing });
      expect(git("show", "--name-only", "--format=", BRANCH)).toBe(`parts/${id}`);
      // Work that reached the branch is recovered, and not tested and landed afresh.
      if (step === "after-move") expect(linesIn("tested")).toEqual(tested);
    }

    expect(linesIn("effects")).toEqual(FAULTS.filter(({ step }) => CALLS.includes(step)).map(({ id }) => id));
    expect(linesIn("worked")).toEqual(TASKS);
    expect(landedCommits(git)).toHaveLength(TASKS.length);
    await expectCompletedOnce(owner, TASKS);
    const landed = (await verifiedChain(owner)).filter(({ action }) => action === "landed");
    expect(landed.map(({ task }) => task)).toEqual(TASKS);
    await until(() => git("branch", "--list", "grammar/task/*"), "");
    await until(() => readdirSync(temporary).join(), "");
    expect([run.exitCode, git("status", "--porcelain")]).toEqual([null, ""]);
  },
  900_000,
);
