import { capability } from "../../../kernel/capability.js";
import type { Services } from "../../../services.js";
import { WORK } from "./common.js";

export const sandboxRow = ({ host }: Services) =>
  capability({
    ...WORK,
    key: "WORK_SANDBOX",
    what: "Tell whether the processes that this server starts are confined.",
    whenToUse: "a process was refused, or a run must learn which folders to keep from its workers.",
    args: {},
    example: "",
    tests: [
      "on, off or unavailable, and the paths that are closed and allowed.",
      "expect type(state) == 'string'",
    ],
    effect: "read",
    tier: "deep",
    run: () => host.executor.sandboxStatus(),
  });
