import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import type { Services } from "../../../services.js";
import { unlessAway } from "../machines.js";
import { countQueues } from "../queues.js";
import { WORK } from "./common.js";

export const machineRows = ({ executors, store }: Services) => [
  capability({
    ...WORK,
    key: "WORK_SANDBOX",
    what: "Tell whether the processes that this server, or one of its machines, starts are confined.",
    whenToUse: "a process was refused, or a run must learn which folders to keep from its workers.",
    args: { machine: z.string().max(200).optional().describe("a joined machine, in place of the server") },
    example: "",
    tests: [
      "on, off or unavailable, the paths that are closed and allowed, and the workspace.",
      "expect type(state) == 'string'",
    ],
    effect: "read",
    tier: "deep",
    async run({ machine }) {
      const executor = await executors.on(machine || null);
      return { ...(await executor.sandboxStatus()), workspace: (await executor.locateWorkspace?.()) ?? null };
    },
  }),
  capability({
    ...WORK,
    key: "WORK_QUEUES",
    what: "Count the unfinished tasks of the server and of each machine.",
    whenToUse: "a run must learn whose tasks are waiting, or whether a machine is back.",
    args: {},
    example: "",
    tests: [
      "the server's queue, whose machine is null, and then each machine's.",
      "expect length(queues) > `0`",
    ],
    effect: "read",
    tier: "deep",
    routes: ["GET /api/work/queues"],
    async run() {
      const counted = await countQueues(store.db);
      const joined = await executors.names();
      const stateOf = async (machine: string | null): Promise<"connected" | "away" | "removed"> => {
        if (machine && !joined.includes(machine)) return "removed";
        return (await executors.on(machine).catch(unlessAway)) ? "connected" : "away";
      };
      const machines = new Set([null, ...joined, ...counted.map(({ machine }) => machine)]);
      const queues = [...machines].map(async (machine) => ({
        ...{ machine, unfinished: 0, ready: 0, leased: 0 },
        ...counted.find((queue) => queue.machine === machine),
        state: await stateOf(machine),
      }));
      return { queues: await Promise.all(queues) };
    },
  }),
];
