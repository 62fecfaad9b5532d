import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Whether another terminal would find the program. The folders that npm and npx add last only for their run. */
export const isOnPath = (program: string): boolean =>
  (process.env.PATH ?? "")
    .split(delimiter)
    .some((folder) => !folder.includes("node_modules") && existsSync(join(folder, program)));
