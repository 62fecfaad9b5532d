import type { Services } from "../../services.js";
import { scriptRun } from "./rows/run.js";

export function start({ scripts }: Services) {
  return { rows: [scriptRun(scripts)] };
}
