import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, copyable, listing, tabs, time } from "../../../doors/web/parts.js";
import type { RowArguments } from "../../../kernel/capability.js";
import { counted, numeral } from "../../../util/wording.js";
import { objectiveLink, statusOf } from "./list.js";

const SHOWN = 50;
const HOURS = { "12": "Last 12 hours", "24": "Last day", "168": "Last week" };

/** What the server knows of a night's work. A run's costs and transcripts stay on its own computer. */
export async function reportScreen(context: PageContext): Promise<Screen> {
  const hours = Object.keys(HOURS).find((each) => each === context.query("hours")) ?? "24";
  const within = Number(hours) * 3600;
  async function section(
    title: string,
    filter: RowArguments<"WORK_LIST">,
    whenEmpty?: string,
  ): Promise<Content> {
    const { tasks, total } = await context.read("WORK_LIST", { ...filter, latest: true, limit: SHOWN });
    if (total === 0) return whenEmpty && card(title, html`<p class="quiet">${whenEmpty}</p>`);
    const entries = tasks.map((task) => ({
      title: objectiveLink(context, task),
      detail: task.landing
        ? `${counted(task.landing.files, "file")}, +${task.landing.insertions} −${task.landing.deletions}, on ${task.landing.branch}`
        : statusOf(task),
      aside: time(task.updated_at),
    }));
    const all = context.link("work", { state: String(filter.state) });
    return card(
      html`${title} ${badge(numeral(total))}`,
      listing(entries),
      total > SHOWN && html`<a href="${all}">All</a>`,
    );
  }
  const sections = [
    await section("Needs the owner", { state: "needs_owner" }, "Nothing waits for the owner."),
    await section("Accepted", { state: "completed", within }, "No task passed its tests in this time."),
    await section("Being repaired", { state: "repair_required" }),
    await section("Under way", { state: "leased" }),
    await section("Superseded", { state: "superseded", within }),
  ];
  const periods = Object.entries(HOURS).map(([each, label]) => ({
    label,
    address: context.link(["work", "report"], { hours: each }),
    current: each === hours,
  }));
  const commands = card("On a worker’s computer", [
    copyable("Work through the queue", "grammar work run --with claude --worktree --until-empty"),
    copyable("A run’s cost and transcripts", "grammar work report"),
    copyable("Or do the next task yourself", "grammar work lease"),
  ]);
  return {
    title: "Report",
    costly: true,
    lead: "What was accepted, what failed, and what needs the owner.",
    trail: [["Work", context.link("work")]],
    main: html`${tabs("Period", periods)}<div class="columns aside"><div>${sections}</div>${commands}</div>`,
  };
}
