import type { SandboxStatus } from "../../kernel/host/executor.js";
import { indented, shown } from "./text.js";

export const describeSandbox = ({ state, summary, fix, allowed }: SandboxStatus): string[] => [
  shown(`Sandbox: ${state}. ${summary}`),
  ...indented([...(fix ? [fix] : []), ...allowed.map((path) => `Also open: ${path}`)]),
];
