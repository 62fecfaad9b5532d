import { html } from "hono/html";
import { counted } from "../../../util/wording.js";
import { fieldRow, filterForm, input } from "../../../doors/web/forms.js";
import { badge, card, empty, pager, region, table, time } from "../../../doors/web/parts.js";
import type { Desk, Screen } from "../../../doors/web/screen.js";
import { namesOf } from "../../tokens/pages/names.js";
import { lineChanges } from "./line-changes.js";
import { findObject, objectAddress, objectScreen } from "./object.js";

const PAGE = 50;

type Version = {
  version: number;
  bytes: number;
  actor: string | null;
  receipt: string | null;
  at: string;
  deleted: boolean;
};
type History = { path: string; total: number; versions: Version[]; next: string | null };

export async function historyScreen(desk: Desk): Promise<Screen> {
  const { path, total, versions, next } = await desk.read<History>("OBJECT_HISTORY", {
    path: desk.query("path"),
    limit: PAGE,
    cursor: desk.query("cursor"),
  });
  if (total === 0)
    return objectScreen(
      desk,
      path,
      "history",
      empty("No versions yet", "Saving it in the editor makes the first."),
    );
  const nameOf = await namesOf(
    desk,
    versions.map(({ actor }) => actor),
  );
  const list = table("Versions, newest first", versions, [
    {
      label: "Version",
      cell: ({ version, deleted }) =>
        deleted
          ? html`${version} ${badge("deleted", "bad")}`
          : html`<a href="${objectAddress(desk, "content", path, { version })}">Version ${version}</a>`,
    },
    {
      label: "Written by",
      look: ["wide"],
      cell: ({ actor, receipt }) =>
        receipt
          ? html`<a href="${desk.link(["receipts", receipt])}">${nameOf(actor ?? "")}</a>`
          : "found as it was",
    },
    { label: "Size", look: ["number", "minor"], cell: ({ bytes }) => counted(bytes, "byte") },
    { label: "When", look: ["minor"], cell: ({ at }) => time(at) },
    {
      label: "Compare",
      cell: ({ version }) =>
        html`<a href="${objectAddress(desk, "changes", path, { from: version - 1, to: version })}" aria-label="Changes in version ${version}">Changes</a>`,
    },
  ]);
  return objectScreen(
    desk,
    path,
    "history",
    html`<div class="card">${list}${pager(desk, next, counted(total, "version"))}</div>`,
  );
}

export async function changesScreen(desk: Desk): Promise<Screen> {
  const { path, total } = await desk.read<History>("OBJECT_HISTORY", { path: desk.query("path"), limit: 1 });
  const to = Number(desk.query("to") ?? total);
  const from = Number(desk.query("from") ?? to - 1);
  const textAt = async (version: number): Promise<string> =>
    version === 0 ? "" : ((await findObject(desk, path, version))?.content ?? "");
  const areKept = [from, to].every(
    (version) => Number.isInteger(version) && version >= 0 && version <= total,
  );
  const changes = areKept
    ? card(
        `From ${from === 0 ? "nothing" : `version ${from}`} to version ${to}`,
        lineChanges(await textAt(from), await textAt(to)),
      )
    : empty("There is no such version", `It has ${counted(total, "version")}.`);
  const choice = fieldRow(
    input("from", "From version", { type: "number", value: String(from) }),
    input("to", "To version", { type: "number", value: String(to) }),
  );
  return objectScreen(desk, path, "history", [
    filterForm(desk, "objects/changes", html`<input type="hidden" name="path" value="${path}">${choice}`),
    region("changes", changes),
  ]);
}
