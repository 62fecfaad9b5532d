import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import { badge, card, code, facts, receiptLink, rowLink } from "../../../doors/web/parts.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { textOf } from "../../../kernel/json.js";
import { type AcceptanceTest, checksOf, hiddenInvariant, keyOf, type TestResult } from "../spec.js";
import type { Task } from "./views.js";

/**
 * Results come in the tests' order. But a submission may be refused before any test runs, and the results may be
 * of an earlier revision or of a parent's tests, so one that does not describe its test is shown apart.
 */
function isResultOf(test: AcceptanceTest, index: number, { invariant, layer }: TestResult): boolean {
  if (test.hidden) return invariant === hiddenInvariant(test, index);
  const checks = checksOf(test);
  const described = [...checks, checks.join(" and ") || `${test.command ?? test.url ?? test.call} succeeds`];
  return (
    layer === (test.layer ?? keyOf(test)) &&
    (test.invariant ? [test.invariant] : described).includes(invariant)
  );
}

export function testsCard(context: PageContext, { acceptance, results, setup }: Task): Html {
  const paired = acceptance.map((test, index) => {
    const result = results[index];
    return result && isResultOf(test, index, result) ? result : undefined;
  });
  const others = results.filter((result) => !paired.includes(result));
  const passed = paired.filter((result) => result?.passed).length;
  return card(
    "Tests",
    html`${setup && facts({ Setup: html`<code>${setup}</code>` })}<ul class="tests">${acceptance.map(
      (test, index) =>
        entry(context, test.invariant ?? `Test ${index + 1}`, paired[index], definition(context, test)),
    )}</ul>${
      others.length > 0 &&
      html`<h3>Other results of the last run</h3><ul class="tests">${others.map((result) => entry(context, result.invariant, result))}</ul>`
    }`,
    paired.some(Boolean) &&
      html`<span class="quiet">${passed} of ${acceptance.length} passed in the last run</span>`,
  );
}

const definition = (context: PageContext, test: AcceptanceTest): Html =>
  facts({
    Command: test.command && html`<code class="words">${test.command}</code>`,
    Fetches: test.url && html`<code>${test.url}</code>`,
    Calls: test.call && html`${rowLink(context, test.call)} <code>${textOf(test.args ?? "")}</code>`,
    Expects:
      checksOf(test).length > 0 && checksOf(test).map((check) => html`<div><code>${check}</code></div>`),
    Hidden: test.hidden && "Workers see only whether it passed.",
  });

const entry = (context: PageContext, title: string, result: TestResult | undefined, about?: Content): Html =>
  html`<li class="stack"><div class="row">${badge(result?.status ?? "not run")}<strong>${title}</strong>${
    result?.receipt && receiptLink(context, result.receipt)
  }</div>${about}${result?.message && html`<p class="words">${result.message}</p>`}${result?.output && code(result.output)}</li>`;
