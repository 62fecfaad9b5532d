import type { Command } from "commander";
import { action, type Context } from "../../../doors/cli/command.js";
import { describeMachine } from "../../../doors/cli/machines.js";
import { describeSandbox } from "../../../doors/cli/sandbox.js";
import { describeSearch } from "../../../doors/cli/search.js";
import { counted, indented, shown } from "../../../doors/cli/text.js";
import { ROW_TYPES, TEST_STATES } from "../../../kernel/row.js";
import { CONFINEMENT_WORDS } from "../../../kernel/syntax/row-sandbox.js";
import type { ServerView } from "../mcp/listing.js";
import { describeHeld } from "./report.js";

/**
 * @reference command status
 * An upstream is `starting`, `running`, `failing` (its last call or start failed, or its process died) or `idle`. One
 * at a URL is `running` only during a call. The state is what the answering server has seen since it started, so with
 * none running all are `idle`. A failing upstream does not fail the command.
 */
export function addStatus(program: Command): void {
  program
    .command("status")
    .description("show the server, its rows, its machines, and how each upstream MCP server is doing")
    .addHelpText("after", "\nIt contacts no upstream. To try each one now, run `grammar sync --dry-run`.")
    .action(action(status));
}

async function status(context: Context): Promise<void> {
  const { client, output, commandLine } = context;
  const { url, isInProcess } = await context.connection();
  const running = !isInProcess;
  const { upstreams, hand_written } = await client.call("DIR_UPSTREAMS");
  // The owner may have disabled it.
  const embeddings = await client.call("DIR_EMBEDDINGS").catch(() => undefined);
  const sandbox = await client.call("WORK_SANDBOX");
  const { machines } = await client.call("MACHINE_LIST").catch(() => ({ machines: [] }));
  const count = async (filter = {}): Promise<number> =>
    (await client.call("DIR_LIST", { ...filter, limit: 1 })).total;
  const countsBy = async (field: string, values: readonly string[]): Promise<Record<string, number>> =>
    Object.fromEntries(
      await Promise.all(values.map(async (value) => [value, await count({ [field]: value })])),
    );
  const rows = {
    total: await count(),
    by_type: await countsBy("type", ROW_TYPES),
    by_test_state: await countsBy("test_state", TEST_STATES),
  };
  const listed = (counts: Record<string, number>): string =>
    Object.entries(counts)
      .flatMap(([name, total]) => (total > 0 ? `${total} ${name}` : []))
      .join(", ");
  const lines = [
    running ? `Server: ${url}` : "Server: none is running.",
    `Rows: ${rows.total} (${listed(rows.by_type)}; ${listed(rows.by_test_state)})`,
    ...(embeddings ? describeSearch(embeddings, context) : []),
    ...describeSandbox(sandbox),
    ...(machines.length > 0 ? ["Machines:", ...indented(machines.flatMap(describeMachine))] : []),
  ];
  for (const upstream of upstreams) {
    const { pin, synced_at, sync_error, sync_error_at, last_error } = upstream;
    const more = [
      ...(sync_error && sync_error !== last_error
        ? [`The last sync failed, at ${sync_error_at}: ${sync_error}`]
        : []),
      ...(await describeHeld(context, upstream)),
    ];
    lines.push(
      "",
      ...describeServer(upstream, `${pin ? "pinned, " : ""}synced ${synced_at}`),
      ...indented(more),
    );
  }
  for (const server of hand_written) lines.push("", ...describeServer(server, "written by hand"));
  if (upstreams.length + hand_written.length === 0) lines.push("Upstream MCP servers: none.");
  else if (!running)
    lines.push(
      "",
      `Only a running server knows of failures. To try each one: ${commandLine("sync", "--dry-run")}`,
    );
  output.result(
    {
      ok: true,
      running,
      url: running ? url : null,
      rows,
      embeddings: embeddings && { ...embeddings, ok: undefined },
      sandbox: { ...sandbox, ok: undefined },
      machines,
      upstreams,
      hand_written,
    },
    () => lines.join("\n"),
  );
}

function describeServer(view: ServerView, origin: string): string[] {
  const { name, state, rows, sessions, revision, failures, last_error, last_output, retry_at } = view;
  const facts = [
    state,
    counted(rows, "row"),
    counted(sessions, "session"),
    revision && `MCP ${revision}`,
    view.answered_at && `last answered ${view.answered_at}`,
    origin,
    view.machine && `on ${view.machine}`,
    view.sandbox && CONFINEMENT_WORDS[view.sandbox],
  ];
  const isFailing = state === "failing";
  const when = `${isFailing ? "Last error" : "It has recovered from an error"}, at ${view.last_error_at}`;
  const details = [
    ...(last_error ? [`${when}: ${last_error}`] : []),
    ...(failures > 0
      ? [`${counted(failures, "failure")} in a row${retry_at ? `, next try from ${retry_at}` : ""}.`]
      : []),
    ...(last_output && isFailing
      ? ["Its last error output:", ...indented([last_output.trimEnd()], "| ")]
      : []),
  ];
  return [shown(`${name}: ${facts.filter(Boolean).join(", ")}`), ...indented(details)];
}
