import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { rowItems } from "../../../doors/web/dependents.js";
import type { Effect, Fields, PageContext } from "../../../doors/web/page.js";
import { counted } from "../../../util/wording.js";
import type { Removal } from "../rows/removal.js";

type Remove = (options: {
  dry_run?: boolean;
  expected_hash?: string;
  with_flows?: boolean;
}) => Promise<Removal>;

/** Names a source's rows and the flows that use them, and removes exactly those. */
export async function removeOnceAgreed(
  context: PageContext,
  fields: Fields,
  name: string,
  remove: Remove,
): Promise<Effect> {
  const { removed, flows, hash } = await remove({ dry_run: true });
  const flowItems = rowItems(hash, flows).map(({ id, label }) => ({
    id,
    label: html`${label} <strong>(flow)</strong>`,
  }));
  const items = [...flowItems, ...rowItems(hash, removed)];
  const withFlows = flows.length > 0 ? ` and ${counted(flows.length, "flow")} that would lose a step` : "";
  requireAgreement(fields, {
    question: `Remove ${name}?`,
    detail: `This deletes ${counted(removed.length, "row")}${withFlows}, edited or not. Its secrets stay in the vault.`,
    items: items.length > 0 ? items : [{ id: hash, label: "It has no rows." }],
    agree: flows.length > 0 ? `Remove it and ${counted(flows.length, "flow")}` : "Remove it",
    danger: true,
  });
  await remove({ expected_hash: hash, with_flows: true });
  const count = counted(removed.length + flows.length, "row");
  return { notice: `Removed ${name} and ${count}.`, goto: context.link("upstreams") };
}
