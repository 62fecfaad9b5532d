import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import { pager, receiptLink, time } from "../../../doors/web/parts.js";
import { namesOf } from "../../../doors/web/row-views.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { parseStored } from "../../../kernel/json.js";
import type { RowDefinition } from "../../../kernel/row.js";
import { type Texts, textsOf } from "./draft.js";
import { fieldDifferences } from "./save.js";

const VERSIONS_SHOWN = 5;

type Version = {
  version: number;
  at: string;
  actor: string | null;
  receipt: string | null;
  deleted: boolean;
};

export async function versionsOf(context: PageContext, key: string): Promise<Content> {
  const path = `row:${key}`;
  const { versions } = await context.readUntyped<{ versions: Version[] }>("OBJECT_HISTORY", {
    path,
    limit: VERSIONS_SHOWN + 1,
    cursor: context.query("cursor"),
  });
  const textsAt = async ({ version, deleted }: Version): Promise<Texts | undefined> => {
    if (deleted) return undefined;
    const { content } = await context.readUntyped<{ content: string }>("OBJECT_READ", { path, version });
    return textsOf(parseStored<RowDefinition>(content));
  };
  const texts = await Promise.all(versions.map(textsAt));
  const shown = versions.slice(0, VERSIONS_SHOWN);
  const nameOf = await namesOf(
    context,
    shown.map(({ actor }) => actor),
  );
  const entries = shown.map(({ version, at, actor, receipt }, index) => {
    const [after, before] = [texts[index], texts[index + 1]];
    const change =
      after && before
        ? fieldDifferences(before, after)
        : html`<p class="quiet">${after ? (actor ? "Created." : "Nothing earlier is kept to compare it with.") : "Deleted."}</p>`;
    const earlier = versions[index + 1];
    // A state from before rows had a history has no actor, and its time is when it was found.
    const origin = actor
      ? html`by ${nameOf(actor)} ${receipt ? receiptLink(context, receipt, time(at)) : time(at)}`
      : earlier
        ? html`all that changed between ${time(earlier.at)} and ${time(at)}`
        : html`as it stood at ${time(at)}`;
    return html`<h3>Version ${version} <span class="quiet">· ${origin}</span></h3>${change}`;
  });
  return html`${entries}${pager(context, versions.length > VERSIONS_SHOWN ? shown.at(-1)?.version : null, "Each write is a version.")}`;
}
