/** @module-tag stress */
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { runCli, spawnCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { BRANCH, commitFiles, expectCompletedOnce, landedCommits } from "../support/night.js";
import { temporaryFolder } from "../support/storage.js";
import { kill, PATIENTLY, tripwires } from "../support/tripwires.js";

/** Each step is also the id of the task that is under way when the kill comes. */
const STEPS = ["leased", "working", "committed", "testing", "before-move", "after-move", "before-answer"];

test.each(["server", "runner"])(
  "killing the %s at any step loses no accepted commit and completes no task twice",
  async (victim) => {
    const workspace = temporaryFolder();
    const git = commitFiles(workspace, { README: "A shop.\n" });
    git("branch", BRANCH);
    const wires = tripwires(STEPS);
    const flags = ["--workspace", workspace, "--allow-exec", "--sandbox-allow", wires.folder];
    let server = await spawnServer(flags, { env: { PATH: wires.PATH } });
    const { url, storage, ownerKey } = server;
    const owner = clientOf(url, { "x-terminal-key": ownerKey });
    const env = { ...server.env, GRAMMAR_URL: url, TERMINAL_KEY: ownerKey };
    const stateOf = async (id) => (await owner.get(`/api/work/task/${id}`)).task.state;
    const RUN = [
      "work",
      "run",
      "--worktree",
      "--until-empty",
      "--sandbox-allow",
      wires.folder,
      "--",
      wires.worker,
    ];

    for (const [index, step] of STEPS.entries()) {
      const acceptance = [{ command: `'${wires.trip}' testing; test -f parts/${step}` }];
      await owner.request("POST", "/api/work/task", { task_id: step, objective: step, acceptance });
      wires.arm(step);
      const runner = spawnCli(RUN, { env });
      onTestFinished(() => void runner.kill("SIGKILL"));
      const log = text(runner.stderr);
      await wires.reached();
      const victims = [victim === "server" ? server.child : runner];
      if (step === "before-answer") {
        // A stopped runner cannot read the answer. It dies with the server, or it would find it in its socket.
        runner.kill("SIGSTOP");
        wires.letGo();
        await expect.poll(() => stateOf(step), PATIENTLY).toBe("completed");
        if (victim === "server") victims.push(runner);
      }
      await Promise.all(victims.map(kill));
      const landedBefore = landedCommits(git);
      expect(landedBefore, step).toHaveLength(index + Number(index >= STEPS.indexOf("after-move")));
      wires.letGo();

      if (victim === "server")
        server = await spawnServer([...flags, "--port", new URL(url).port], { env: server.env, storage });
      // A runner that outlives its server carries on by itself.
      const said = victims.includes(runner) ? (await runCli(RUN, { env })).stderr : await log;
      expect(await stateOf(step), said).toBe("completed");
      expect(landedCommits(git).slice(0, -1), step).toEqual(landedBefore.slice(0, index));
      expect(landedCommits(git), step).toEqual(expect.arrayContaining(landedBefore));

      const commit = git("rev-parse", BRANCH);
      expect(git("show", "--name-only", "--format=", commit)).toBe(`parts/${step}`);
      const { json: report } = await runCli(["work", "report", "--json"], { env });
      expect(
        report.runs.map(({ outcome }) => outcome),
        step,
      ).toEqual(victims.includes(runner) ? ["killed", "finished"] : ["finished"]);
      expect(report.accepted, step).toMatchObject([{ task_id: step, landing: { commit } }]);
      expect(report.accepted[0].attempts.at(-1).outcome, step).toBe("accepted");
      for (const branch of report.accepted[0].kept_branches)
        expect(git("branch", "--list", branch)).not.toBe("");
    }

    await expectCompletedOnce(owner, STEPS);
    expect(git("worktree", "list").split("\n")).toHaveLength(1);
    expect(git("status", "--porcelain")).toBe("");
  },
  300_000,
);
