import { html } from "hono/html";
import { button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Fields, PageContext } from "../../../doors/web/page.js";
import { badge, facts, rowLink } from "../../../doors/web/parts.js";
import { GrammarError } from "../../../kernel/errors.js";
import { loginNamed } from "../../../kernel/syntax/auth.js";
import type { Report } from "../merge.js";

const MOST_SHOWN = 12;
const MOST_OUTPUT_CHARS = 500;
const LISTS = ["added", "changed", "unchanged", "removed", "kept", "skipped"] as const;
const TONES = {
  added: "good",
  changed: "busy",
  unchanged: "plain",
  removed: "bad",
  kept: "wait",
  skipped: "bad",
} as const;

const DRY_RUN = button("Dry run", { choice: "dry" });
export const IMPORT_BUTTONS = [button("Import", { look: "primary" }), DRY_RUN];
export const SYNC_BUTTONS = [button("Sync now", { look: "primary" }), DRY_RUN];

export const isDryRun = (fields: Fields): boolean => fields.text("choice") === "dry";

export const resultHeading = (dryRun: boolean, done: Content): Html =>
  html`<h3>${dryRun ? "Dry run: nothing was written" : done}</h3>`;

export function shortList<Item>(items: Item[], show: (item: Item) => Content): Content {
  const rest = items.length - MOST_SHOWN;
  return (
    items.length > 0 &&
    html`${items.slice(0, MOST_SHOWN).map((item) => html`<div>${show(item)}</div>`)}${rest > 0 && html`<div class="quiet">and ${rest.toLocaleString("en")} more</div>`}`
  );
}

type AnyReport = Report & { held?: unknown[]; warnings?: string[] };

export function countsOf({ held = [], ...report }: AnyReport): Html {
  const count = (items: unknown[], name: string, tone: (typeof TONES)[keyof typeof TONES]): Content =>
    items.length > 0 && html`${badge(`${items.length.toLocaleString("en")} ${name}`, tone)} `;
  return html`${LISTS.map((name) => count(report[name], name, TONES[name]))}${count(held, "held", "wait")}`;
}

export function importReport(
  context: PageContext,
  report: AnyReport,
  provider: string,
  dryRun: boolean,
  done: "Imported" | "Synced" = "Imported",
): Html {
  const plain = (key: string): Content => html`<span class="key">${key}</span>`;
  const linked = (key: string): Content => (dryRun ? plain(key) : rowLink(context, key));
  const noted = ({ key, reason, held_effect }: Report["kept"][number]): Content =>
    html`${plain(key)} ${held_effect ? `It would become ${held_effect}, which waits for you to accept it in a sync.` : reason}`;
  const hasRows = LISTS.some((name) => name !== "skipped" && report[name].length > 0);
  return html`${resultHeading(dryRun, hasRows ? done : `Nothing was ${done.toLowerCase()}`)}
<p class="row">${countsOf(report)}</p>
${facts({
  Added: shortList(report.added, linked),
  Changed: shortList(report.changed, linked),
  Removed: shortList(report.removed, plain),
  Kept: shortList(report.kept, noted),
  Skipped: shortList(report.skipped, noted),
  Warnings: shortList(report.warnings ?? [], (warning) => warning),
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
      ? html`<a href="${context.link(["vault", "login"], { name: login, hosts: hosts.join(" ") })}">Log in as ${login}</a> for ${hosts.join(", ")}`
      : html`<a href="${context.link("vault", { name, hosts: hosts.join(" ") })}">Set ${name}</a> for ${hosts.join(", ")}`;
    return html`${action}${holds && `: ${holds}`}`;
  };
  return (
    missing.length > 0 &&
    html`<div class="notice"><strong>Next, calls need these in the vault</strong>${shortList(missing, step)}</div>`
  );
}

/** For `catch`. What a server printed as it failed often says why. */
export function withLastOutput(error: unknown): never {
  if (!(error instanceof GrammarError)) throw error;
  const { code, message, fix, details } = error;
  const output = String(details.last_output ?? "")
    .trim()
    .slice(-MOST_OUTPUT_CHARS);
  if (!output || code === "STALE" || message.includes(output)) throw error;
  throw new GrammarError(code, `${message} It printed ${JSON.stringify(output)}.`, fix, details);
}
