import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import {
  badge,
  card,
  code,
  copyable,
  duration,
  facts,
  numberedCode,
  receiptLink,
  region,
  time,
} from "../../../doors/web/parts.js";
import { stringifyJson } from "../../../kernel/json.js";
import { loginSecret } from "../../../kernel/syntax/auth.js";
import { exampleOf, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import { formatTag } from "../../../kernel/syntax/tags.js";
import type { FullView } from "../views.js";
import { readRow, rowFrame } from "./row-frame.js";
import { exampleArguments, tryForm } from "./try.js";

export async function rowScreen(context: PageContext): Promise<Screen> {
  const row = await readRow(context);
  const main = html`<div class="columns aside">
<div>${card("Try it", tryForm(context, row))}${contentCards(row)}</div>
<div>${card("Test", testPanel(context, row))}${card("Details", details(context, row))}${card("Four spellings", spellings(row))}</div></div>`;
  return rowFrame(context, row, "", main);
}

function contentCards({ type, target, content }: FullView): Html[] {
  if (type !== "fn" || target !== "script") return [card("Block", code(content))];
  const { text, verbatim } = parseDocBlock(content);
  return [card("Block", code(text)), card("Script", numberedCode(verbatim))];
}

function spellings(row: FullView): Html[] {
  const { key, content, invocation_curl } = row;
  const body = exampleOf(parseDocBlock(content))?.body ?? "";
  return [
    copyable("Tag", formatTag(key, body)),
    copyable("HTTP: POST /api/dispatch", stringifyJson({ key, body })),
    copyable("MCP: tools/call", stringifyJson({ name: key, arguments: exampleArguments(row) })),
    copyable("curl", invocation_curl),
  ];
}

function details(context: PageContext, row: FullView): Html {
  const alike = (facet: "provider" | "ontology" | "tier" | "type" | "effect"): Html =>
    html`<a href="${context.link("directory", { [facet]: row[facet] })}">${row[facet]}</a>`;
  return facts({
    Type: alike("type"),
    Target: row.target && html`<code>${row.target}</code>`,
    Auth: row.auth && html`<code>${row.auth}</code>`,
    Machine: row.machine && html`<a href="${context.link("machines")}">${row.machine}</a>`,
    Provider: alike("provider"),
    Job: alike("ontology"),
    Tier: alike("tier"),
    Effect: alike("effect"),
    Timeout: duration(row.timeout_ms),
    Author: row.author,
    Changed: time(row.updated_at),
  });
}

function testPanel(context: PageContext, row: FullView): Html {
  const { key, effect, test_state, tested_at, test_receipt, last_response = null, needs = [] } = row;
  const toSet = needs.map((name) => {
    const isLogin = row.auth === loginSecret(name);
    const address = isLogin
      ? context.link(["vault", "login"], { name })
      : `${context.link("vault", { name })}#secret`;
    return html`<p>It needs <a class="key" href="${address}">${name}</a>, which the vault lacks.</p>`;
  });
  const state = tested_at
    ? html`<p>${badge(test_state)} ${time(tested_at)} ${test_receipt && receiptLink(context, test_receipt)}</p>
${"last_response" in row && html`<details><summary>What it answered</summary>${code(last_response)}</details>`}`
    : html`<p class="quiet">Not tested as it now stands. A test runs its EX and checks its TESTS.</p>`;
  const changesThings = effect !== "read";
  return html`${region("test-state", needs.length > 0 ? toSet : state)}${actionForm({
    id: "test",
    action: "row-test",
    fixed: { key, force: String(changesThings) },
    buttons: button("Test", { confirm: changesThings ? "It really runs. Test it?" : undefined }),
  })}`;
}

export const testRow: Action = async (context, fields) => {
  const { test_state, failures } = await context.call("DIR_TEST", {
    key: fields.text("key"),
    force: fields.text("force"),
  });
  return {
    notice: `The row is ${test_state}.`,
    show: failures.map((failure) => html`<p class="notice">${failure}</p>`),
    refresh: true,
    repeatable: true,
  };
};
