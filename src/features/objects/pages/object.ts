import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { card, code, empty, pager, tabs, time } from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import type { RowResult } from "../../../kernel/capability.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";

const PAGE_CHARS = 20_000;
const MOST_LIVE_CHARS = 100_000;
const VIEWS = { content: "Content", edit: "Edit", history: "History" };

export type ObjectText = RowResult<"OBJECT_READ">;

export const objectAddress = (
  context: PageContext,
  view: keyof typeof VIEWS | "changes",
  path: string,
  query: Record<string, string | number> = {},
): string => context.link(["objects", view], { path, ...query });

/** Gives nothing for an object that does not exist, or a version that records a deletion. */
export const findObject = (
  context: PageContext,
  path: string,
  version?: string | number,
): Promise<ObjectText | undefined> =>
  context.read("OBJECT_READ", { path, version }).catch((error: unknown) => {
    if (error instanceof GrammarError && error.code === "not_found") return undefined;
    throw error;
  });

export function objectScreen(
  context: PageContext,
  path: string,
  current: keyof typeof VIEWS,
  main: Content,
  /** How many characters were read to make it. */
  length = 0,
): Screen {
  const views = Object.entries(VIEWS).map(([view, label]) => ({
    label,
    address: context.link(["objects", view], { path }),
    current: view === current,
  }));
  const folder = /^.*\/|^\w+:/s.exec(path)?.[0];
  const trail: Screen["trail"] = [["Objects", context.link("objects")]];
  if (folder) trail.push([folder.replace(/\/$/, ""), context.link("objects", { prefix: folder })]);
  return { title: path, trail, main: [tabs("This object", views), main], costly: length > MOST_LIVE_CHARS };
}

export const claimNotices = (object: ObjectText | undefined): Content =>
  object?.claims.map(
    ({ holder, actor, expires_at }) =>
      html`<p class="notice"><bdi>${holder || actor}</bdi> has claimed this until ${time(expires_at)}.</p>`,
  );

type Version = RowResult<"OBJECT_HISTORY">["versions"][number];

const latestVersion = async (context: PageContext, path: string): Promise<Version | undefined> =>
  (await context.read("OBJECT_HISTORY", { path, limit: 1 }).catch(ifOutOfReach))?.versions[0];

const restoreForm = (path: string, version: string | number, latest: Version, label: string): Html =>
  actionForm({
    id: "restore",
    action: "object-restore",
    fixed: { path, version: String(version), current_hash: latest.hash ?? NEW },
    inline: true,
    buttons: button(label, { look: "primary" }),
  });

/** A deletion always follows a version that has content. */
export function deletedNotice(context: PageContext, path: string, deletion: Version): Html {
  const version = deletion.version - 1;
  return html`<div class="card"><p><strong>Deleted · ${time(deletion.at)}</strong><br><a href="${objectAddress(context, "content", path, { version })}">See what it held</a></p>${restoreForm(path, version, deletion, "Restore it")}</div>`;
}

export async function contentScreen(context: PageContext): Promise<Screen> {
  const [path = "", version] = ["path", "version"].map(context.query);
  const object = await findObject(context, path, version);
  const latest = version || !object ? await latestVersion(context, path) : undefined;
  if (!object && latest?.deleted)
    return objectScreen(context, path, "content", deletedNotice(context, path, latest));
  if (!object) {
    const advice = html`<a href="${objectAddress(context, "history", path)}">Its history</a> has any versions that it had.`;
    return { ...objectScreen(context, path, "content", empty("There is nothing here", advice)), status: 404 };
  }
  const { content } = object;
  const start = Math.max(Number(context.query("cursor")) || 0, 0);
  const end = endOfPage(content, start);
  return objectScreen(
    context,
    object.path,
    "content",
    [
      claimNotices(object),
      card(
        version ? `Version ${version}` : "As it is now",
        [
          content === "" ? empty("It is empty") : code(content.slice(start, end)),
          pager(context, end < content.length ? end : null, counted(content.length, "character")),
        ],
        version && [
          html`<a class="button" href="${objectAddress(context, "edit", path, { version })}">Open in the editor</a>`,
          latest &&
            latest.hash !== object.current_hash &&
            restoreForm(object.path, version, latest, "Restore this version"),
        ],
      ),
    ],
    content.length,
  );
}

/** After a whole line, where there is one. */
function endOfPage(content: string, start: number): number {
  const most = start + PAGE_CHARS;
  const afterLine = content.lastIndexOf("\n", most - 1) + 1;
  if (most < content.length && afterLine > start) return afterLine;
  const splitsSurrogatePair = (content.codePointAt(most - 1) ?? 0) > 0xffff;
  return splitsSurrogatePair ? most - 1 : most;
}
