import type { Services } from "../../services.js";
import { scriptRun } from "./rows/run.js";
import { scriptSave } from "./rows/save.js";

export function start({ scripts, directory }: Services) {
  return { rows: [scriptRun(scripts), scriptSave(directory)] };
}
