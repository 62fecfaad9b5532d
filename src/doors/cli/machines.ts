import type { RowResult } from "../../kernel/capability.js";
import { indented, shown } from "./text.js";

const SHOWN_ROWS = 8;

export function describeMachine(machine: RowResult<"MACHINE_LIST">["machines"][number]): string[] {
  const { name, connected, seen_at, hostname, platform, allow_exec, workspace, sandbox, rows } = machine;
  const facts = [
    connected ? "connected" : seen_at ? `away, last seen ${seen_at}` : "never joined",
    ...(sandbox
      ? [
          `${hostname} (${platform})`,
          allow_exec ? "runs commands" : "no commands",
          `sandbox ${sandbox.state}`,
        ]
      : []),
  ];
  const more = rows.length > SHOWN_ROWS ? ` and ${rows.length - SHOWN_ROWS} more` : "";
  return [
    shown(`${name}: ${facts.join(", ")}`),
    ...indented([
      ...(workspace ? [`Workspace: ${workspace}`] : []),
      ...(sandbox?.state === "unavailable" ? [`${sandbox.summary} ${sandbox.fix}`] : []),
      `Rows: ${rows.slice(0, SHOWN_ROWS).join(", ") || "none"}${more}`,
    ]),
  ];
}
