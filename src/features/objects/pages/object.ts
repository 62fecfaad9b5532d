import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { card, code, empty, pager, tabs, time } from "../../../doors/web/parts.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";

const PAGE_CHARS = 20_000;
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
): Screen {
  const views = Object.entries(VIEWS).map(([view, label]) => ({
    label,
    address: context.link(["objects", view], { path }),
    current: view === current,
  }));
  const folder = /^.*\/|^\w+:/s.exec(path)?.[0];
  const trail: Screen["trail"] = [["Objects", context.link("objects")]];
  if (folder) trail.push([folder.replace(/\/$/, ""), context.link("objects", { prefix: folder })]);
  return { title: path, trail, main: [tabs("This object", views), main] };
}

export const claimNotices = (object: ObjectText | undefined): Content =>
  object?.claims.map(
    ({ holder, actor, expires_at }) =>
      html`<p class="notice"><bdi>${holder || actor}</bdi> has claimed this until ${time(expires_at)}.</p>`,
  );

export async function contentScreen(context: PageContext): Promise<Screen> {
  const [path = "", version] = ["path", "version"].map(context.query);
  const object = await findObject(context, path, version);
  if (!object) {
    const advice = html`If it was deleted, <a href="${objectAddress(context, "history", path)}">its history</a> has what it held.`;
    return { ...objectScreen(context, path, "content", empty("There is nothing here", advice)), status: 404 };
  }
  const { content } = object;
  const start = Math.max(Number(context.query("cursor")) || 0, 0);
  const end = endOfPage(content, start);
  return objectScreen(context, object.path, "content", [
    claimNotices(object),
    card(
      version ? `Version ${version}` : "As it is now",
      [
        content === "" ? empty("It is empty") : code(content.slice(start, end)),
        pager(context, end < content.length ? end : null, counted(content.length, "character")),
      ],
      version &&
        html`<a class="button" href="${objectAddress(context, "edit", path, { version })}">Restore in the editor</a>`,
    ),
  ]);
}

/** After a whole line, where there is one. */
function endOfPage(content: string, start: number): number {
  const most = start + PAGE_CHARS;
  const afterLine = content.lastIndexOf("\n", most - 1) + 1;
  if (most < content.length && afterLine > start) return afterLine;
  const splitsSurrogatePair = (content.codePointAt(most - 1) ?? 0) > 0xffff;
  return splitsSurrogatePair ? most - 1 : most;
}
