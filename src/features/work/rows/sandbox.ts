import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import type { Services } from "../../../services.js";
import { WORK } from "./common.js";

export const sandboxRow = ({ executors }: Services) =>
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
  });
