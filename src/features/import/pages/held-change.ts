import { html } from "hono/html";
import type { Html } from "../../../doors/web/layout.js";
import { badge, jsonToApprove, rowLink } from "../../../doors/web/parts.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { differences } from "../../../doors/web/wording.js";
import type { Difference } from "../mcp/upstream.js";

const textOf = (tool: Difference["before"]): string => (tool ? jsonToApprove(tool) : "");

export const heldChange = (context: PageContext, { key, change, before, after }: Difference): Html =>
  html`<h3>${before ? rowLink(context, key) : html`<span class="key">${key}</span>`} ${badge(change)}</h3>${differences(textOf(before), textOf(after))}`;
