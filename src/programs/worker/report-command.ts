import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";

export function addWorkReport(work: Command): void {
  work
    .command("report")
    .description("tell in Markdown what a run got accepted, what failed and why, and what needs the owner")
    .argument(
      "[run]",
      "a run's id (default: the latest, with runs that overlapped it, and killed or interrupted ones before it)",
    )
    .addHelpText("after", examples("grammar work report", "grammar work report > night.md"))
    .action(action(report));
}

async function report(context: Context, run: string | undefined): Promise<void> {
  const [{ chooseRuns }, { gatherReport }, { reportInMarkdown }] = await Promise.all([
    import("./report/runs.js"),
    import("./report/gather.js"),
    import("./report/markdown.js"),
  ]);
  const gathered = await gatherReport(context, chooseRuns(context.settings.data, run));
  context.output.result({ ok: true, ...gathered }, () => reportInMarkdown(gathered));
}
