// The form that says where a row's process runs.
import { requireAgreement } from "../../../doors/web/agreement.js";
import { actionForm, button, input, select } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext } from "../../../doors/web/page.js";
import { notices, rowLink } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import type { RowResult } from "../../../kernel/capability.js";
import { movesWith } from "../../../kernel/rows/move-upstream.js";
import type { MachineView } from "../rows.js";

export const moveForm = (machines: MachineView[]): Content =>
  actionForm({
    id: "move",
    action: "machine-move",
    fields: [
      input("key", "Row", {
        required: true,
        placeholder: "LOCAL_EXEC",
        hint: "One that runs a command, or a tool of an MCP server.",
      }),
      select("machine", "Run it on", [...machines.map(({ name }) => name), ["", "This server"]]),
    ],
    buttons: button("Move"),
  });

async function otherRowsOfServer(context: PageContext, row: RowResult<"DIR_GET">): Promise<string[]> {
  const keys: string[] = [];
  let cursor: string | undefined;
  do {
    const { rows, next } = await context.read("DIR_LIST", { provider: row.provider, cursor });
    for (const other of rows)
      if ("hash" in other && other.key !== row.key && movesWith(row, other)) keys.push(other.key);
    cursor = next ?? undefined;
  } while (cursor);
  return keys;
}

export const move: Action = async (context, fields) => {
  const row = await context
    .read("DIR_GET", { key: fields.text("key").trim() })
    .catch(reword({ unknown_key: { field: "key" } }));
  const { key, hash } = row;
  const machine = fields.optional("machine") ?? null;
  const [from, to] = [row.machine, machine].map((name) => name ?? "this server");
  if ((row.machine ?? null) === machine) throw refusal(`${key} runs on ${to} already.`, "key");
  const others = row.type === "mcp" ? await otherRowsOfServer(context, row) : [];
  requireAgreement(fields, {
    question: `Move ${key} from ${from} to ${to}?`,
    detail: others.length > 0 && "An MCP server is one process, so its rows move together.",
    items: [
      { id: hash, label: rowLink(context, key) },
      ...others.map((id) => ({ id, label: rowLink(context, id) })),
    ],
    agree: others.length > 0 ? "Move them" : "Move it",
  });
  const { warnings } = await context
    .call("DIR_PATCH", { key, expected_hash: hash, machine })
    .catch(
      reword({ machine: { field: "key", message: `${key} starts no process, so it has nothing to move.` } }),
    );
  return { notice: `${key} runs on ${to}.`, show: notices(warnings), reset: true, refresh: true };
};
