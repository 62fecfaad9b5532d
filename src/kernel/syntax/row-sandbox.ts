import { z } from "zod";

/** The `sandbox` of a row's `server`: false for none, or how to narrow it. */
export const rowSandbox = z.union(
  [
    z.boolean(),
    z.strictObject({
      folders: z.array(z.string().regex(/^(?:\/|[a-z]:\\)[^\0]*$/i, "give a full path")).optional(),
      network: z.boolean().optional(),
    }),
  ],
  { error: 'write false, or {"folders": ["/full/path"], "network": false}' },
);

export type RowSandbox = z.output<typeof rowSandbox>;

const CLIENT = String.raw`(?:docker|podman|nerdctl|finch)(?:-compose)?(?:\.exe)?`;
const IS_CLIENT = new RegExp(String.raw`(?:^|[\\/])${CLIENT}$`, "i");
const IS_WRAPPER = /(?:^|[\\/])(?:sh|bash|zsh|dash|env|sudo|cmd(?:\.exe)?)$/i;
const RUNS_CLIENT = new RegExp(String.raw`(?:^|[\s;&/])${CLIENT} (?:run|exec|start|compose|mcp)\s`);

/** Whether a container daemon runs the server. Whoever reaches that daemon reaches every file, so we cannot confine it. */
export const startsContainer = ([program = "", ...args]: string[]): boolean =>
  IS_CLIENT.test(program) || (IS_WRAPPER.test(program) && RUNS_CLIENT.test(args.join(" ")));

export const CONFINEMENT_WORDS = {
  confined: "confined",
  narrowed: "confined and narrowed",
  container: "in a container, unconfined by us",
  unconfined: "unconfined",
  refused: "refused for want of a sandbox",
};
