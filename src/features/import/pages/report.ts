import { html } from "hono/html";
import { button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Fields, PageContext } from "../../../doors/web/page.js";
import { badge, facts, rowLink } from "../../../doors/web/parts.js";
import { loginNamed } from "../../../kernel/syntax/auth.js";
import type { Report } from "../merge.js";

const MOST_SHOWN = 12;
const LISTS = ["added", "changed", "unchanged", "removed", "kept", "skipped"] as const;
const TONES = {
  added: "good",
  changed: "busy",
  unchanged: "plain",
  removed: "bad",
  kept: "wait",
  skipped: "bad",
} as const;

export const BUTTONS = html`${button("Import", { look: "primary" })}${button("Dry run", { choice: "dry" })}`;

export const mergeOptionsOf = (fields: Fields): { overwrite: boolean; dry_run: boolean } => ({
  overwrite: fields.has("overwrite"),
  dry_run: fields.text("choice") === "dry",
});

export const resultHeading = (dryRun: boolean, done: Content): Html =>
  html`<h3>${dryRun ? "Dry run: nothing was written" : done}</h3>`;

export function shortList<Item>(items: Item[], show: (item: Item) => Content): Content {
  const rest = items.length - MOST_SHOWN;
  return (
    items.length > 0 &&
    html`${items.slice(0, MOST_SHOWN).map((item) => html`<div>${show(item)}</div>`)}${rest > 0 && html`<div class="quiet">and ${rest.toLocaleString("en")} more</div>`}`
  );
}

export function importReport(
  context: PageContext,
  report: Report,
  provider: string,
  dryRun: boolean,
  warnings: string[] = [],
): Html {
  const plain = (key: string): Content => html`<span class="key">${key}</span>`;
  const linked = (key: string): Content => (dryRun ? plain(key) : rowLink(context, key));
  const noted = ({ key, reason }: Report["kept"][number]): Content => html`${plain(key)} ${reason}`;
  const hasRows = LISTS.some((name) => name !== "skipped" && report[name].length > 0);
  return html`${resultHeading(dryRun, hasRows ? "Imported" : "Nothing was imported")}
<p class="row">${LISTS.map((name) => report[name].length > 0 && badge(`${report[name].length.toLocaleString("en")} ${name}`, TONES[name]))}</p>
${facts({
  Added: shortList(report.added, linked),
  Changed: shortList(report.changed, linked),
  Removed: shortList(report.removed, plain),
  Kept: shortList(report.kept, noted),
  Skipped: shortList(report.skipped, noted),
  Warnings: shortList(warnings, (warning) => warning),
})}
${hasRows && !dryRun && html`<p><a class="button" href="${context.link("directory", { provider })}">See the rows</a></p>`}`;
}

export function secretsToSet(
  context: PageContext,
  missing: { name: string; hosts: string[]; holds?: string }[],
): Content {
  const step = ({ name, hosts, holds }: (typeof missing)[number]): Content => {
    const login = loginNamed(name);
    const action = login
      ? html`Run <code>grammar login ${login}${hosts.map((host) => ` --host ${host}`)}</code>`
      : html`<a href="${context.link("vault", { name, hosts: hosts.join(" ") })}">Set ${name}</a> for ${hosts.join(", ")}`;
    return html`${action}${holds && `: ${holds}`}`;
  };
  return (
    missing.length > 0 &&
    html`<div class="notice"><strong>Next, calls need these in the vault</strong>${shortList(missing, step)}</div>`
  );
}
