import { html } from "hono/html";
import type { Json } from "../../../kernel/json.js";
import type { RowDefinition, TestState } from "../../../kernel/row.js";
import { oneLine, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import type { Content } from "../../../doors/web/layout.js";
import { openingOf } from "../../../doors/web/wording.js";
import { badge, tabs } from "../../../doors/web/parts.js";
import type { Desk, Screen } from "../../../doors/web/screen.js";

/** What DIR_GET gives the owner. */
export type FullRow = RowDefinition & {
  hash: string;
  author: string;
  test_state: TestState;
  needs: string[];
  tested_at: string | null;
  test_receipt: string | null;
  last_response: Json;
  invocation_curl: string;
  updated_at: string;
};

const TABS = { "": "Use", edit: "Edit", history: "History" };

export const readRow = (desk: Desk, key = desk.param("key")): Promise<FullRow> =>
  desk.read<FullRow>("DIR_GET", { key });

export const countVersions = (desk: Desk, key: string): Promise<number | undefined> =>
  desk.read<{ total: number }>("OBJECT_HISTORY", { path: `row:${key}`, limit: 1 }).then(
    ({ total }) => total,
    // The editor is where a disabled OBJECT_HISTORY is enabled again.
    () => undefined,
  );

const testBadge = ({ test_state, needs }: FullRow): Content =>
  needs.length > 0 ? badge("needs secret", "wait") : badge(test_state);

/** The heading and tabs that a row's pages share. */
export function rowFrame(desk: Desk, row: FullRow, tab: keyof typeof TABS, main: Content): Screen {
  const links = Object.entries(TABS).map(([segment, label]) => ({
    label,
    address: desk.link(["directory", row.key, segment]),
    current: segment === tab,
  }));
  return {
    title: tab ? `${row.key}: ${tab}` : row.key,
    heading: html`${row.key} ${testBadge(row)} ${!row.enabled && badge("disabled", "wait")} ${row.effect === "destructive" && badge(row.effect)} ${row.sensitive && badge("sensitive")}`,
    lead: openingOf(oneLine(parseDocBlock(row.content).labels.WHAT), 300),
    trail: [["Directory", desk.link("directory")]],
    main: html`${tabs("This row", links)}${main}`,
  };
}
