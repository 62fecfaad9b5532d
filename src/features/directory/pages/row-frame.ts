import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, tabs } from "../../../doors/web/parts.js";
import { openingOf } from "../../../doors/web/wording.js";
import { oneLine, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import type { FullView } from "../views.js";

const TABS = { "": "Use", edit: "Edit", history: "History" };

export const readRow = (context: PageContext, key = context.param("key")): Promise<FullView> =>
  context.read("DIR_GET", { key });

export const deletedRowsAddress = (context: PageContext): string =>
  context.link("objects", { prefix: "row:", deleted: "true" });

export const countVersions = (context: PageContext, key: string): Promise<number | undefined> =>
  context.read("OBJECT_HISTORY", { path: `row:${key}`, limit: 1 }).then(
    ({ total }) => total,
    // The editor is where a disabled OBJECT_HISTORY is enabled again.
    () => undefined,
  );

const testBadge = ({ test_state, needs }: FullView): Content =>
  needs?.length ? badge("needs secret", "wait") : badge(test_state);

/** The heading and tabs that a row's pages share. */
export function rowFrame(context: PageContext, row: FullView, tab: keyof typeof TABS, main: Content): Screen {
  const links = Object.entries(TABS).map(([segment, label]) => ({
    label,
    address: context.link(["directory", row.key, segment]),
    current: segment === tab,
  }));
  return {
    title: tab ? `${row.key}: ${tab}` : row.key,
    heading: html`${row.key} ${testBadge(row)} ${!row.enabled && badge("disabled", "wait")} ${row.effect === "destructive" && badge(row.effect)} ${row.sensitive && badge("sensitive")}`,
    lead: openingOf(oneLine(parseDocBlock(row.content).labels.WHAT), 300),
    trail: [["Directory", context.link("directory")]],
    main: html`${tabs("This row", links)}${main}`,
  };
}
