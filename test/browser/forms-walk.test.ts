// Every form that the console links to, sent with each field blank and wrong in turn. A new form is walked without a word here.
import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { crawl } from "../support/console.js";
import { loginRequest, register } from "../support/grants.js";
import { startInUse } from "../support/team.js";

const open = useBrowser();
const API_WORDS =
  /(?:^|\s)--[a-z]|\(\$\d+\)|\w\[\d+\]|\b[a-z]+(?:_[a-z]+)+\b|\b(?:ARTICLE|BLOCK|DIR|MACHINE|OBJECT|RECEIPT|REVIEW|TASK|TOKEN|VAULT|WORK)_[A-Z]|\/api\/|`(?:grammar|curl)|expected \w+, received|Something in this form|does not fit|^[A-Z][A-Z\d_]*: /;

/** Values that a form needs before its other fields are looked at, by action and field. `#` is a new number each time. */
const fitting = (url) => ({
  "row-create": {
    key: "WALK_#",
    target: `GET ${url}`,
    content:
      "# WHAT: Walk.\n# WHEN_TO_USE: walking.\n# ARGS: none\n# EX: [WALK_#][/WALK_#]\n# TESTS: it runs.",
  },
  "import-openapi": {
    text: JSON.stringify({ openapi: "3.0.0", info: {}, servers: [{ url }], paths: { "/a": { get: {} } } }),
  },
  "import-curl": { command: `curl ${url}`, key: "WALK_#" },
  "import-mcp": { address: url },
  "task-create": { "kind-1": "call", "call-1": "ECHO", "args-1": "fine" },
  "object-save": { path: "db:walk#" },
  "token-mint": { scope: "read" },
  "vault-login": { name: "WALK_#", resource: url },
  "vault-set": { name: "WALK_#", value: "a-long-secret-#", hosts: "walk.example" },
});

/** Runs in the page. Sends one form over and over, and gives each refusal as it is shown. */
async function walk({ text, id, action, values }) {
  // The kit listens to the whole document, so a form works here without the rest of its page.
  const form = new DOMParser().parseFromString(text, "text/html").getElementById(id);
  document.body.append(form);
  form.querySelector("[type=radio]:invalid")?.click();
  const [submitter, realFetch] = [form.querySelector(":scope > .row > button"), fetch];
  let effect = {};
  // Only a refusal is let through, so that the page stays.
  window.fetch = async (address, init) => {
    const response = await realFetch(address, init);
    if (!String(address).endsWith(`/${action}`)) return response;
    effect = await response.json();
    return Response.json({ ok: true, problem: effect.problem });
  };
  form.noValidate = true;
  delete submitter.dataset.confirm;
  const controls = [
    ...form.querySelectorAll(
      "textarea, input:is([type=text], [type=number], [type=password], [type=search])",
    ),
  ];
  const initial = new Map(controls.map((control) => [control, control.value]));
  let round = Date.now() % 100_000;
  const refusals = [];
  for (const control of controls) {
    if (control.readOnly || /-(?!1$)\d+$/.test(control.name)) continue;
    for (const wrong of control.type === "number" ? ["-1", "1e15"] : ["", "?! {wrong"]) {
      round++;
      for (const [other, value] of initial) other.value = value || (other.required ? `walk${round}` : "");
      for (const [name, value] of Object.entries(values))
        if (form.elements[name]) form.elements[name].value = value.replace(/(?<=\w|-)#/g, round);
      for (let fold = control.closest("details"); fold; fold = fold.parentElement.closest("details"))
        fold.open = true;
      if (!control.checkVisibility() || control.value === wrong) continue;
      control.value = wrong;
      form.requestSubmit(submitter);
      while (form.ariaBusy) await new Promise((resolve) => setTimeout(resolve, 5));
      if (!effect.problem || effect.refresh) continue;
      const marked = form.querySelector("[aria-invalid]");
      const note =
        document.getElementById(marked?.getAttribute("aria-describedby")) ??
        form.querySelector(":scope > .problem");
      refusals.push({
        sent: `${action} ${control.name}=${wrong}`,
        message: note.textContent,
        field: marked === document.activeElement ? marked.name : undefined,
      });
    }
  }
  form.remove();
  window.fetch = realFetch;
  return refusals;
}

/** Walks one form of each action and shape on the pages that are reached from `starts`. */
async function refusalsFrom(server, page, starts) {
  const places = new Map();
  for (const { text, forms } of await page.evaluate(crawl, starts))
    for (const { id, action, typed } of forms.filter(({ typed }) => typed.length > 0))
      places.set(action === "row-try" ? action : `${action} ${typed.slice(0, 4)}`, { text, id, action });
  const refusals = [];
  for (const place of places.values()) {
    const values = fitting(server.upstream.url)[place.action] ?? {};
    refusals.push(...(await page.evaluate(walk, { ...place, values })));
  }
  return refusals;
}

test("each refusal stands at a field, in the form's own words", { timeout: 200_000 }, async () => {
  const server = await startInUse();
  const { request } = loginRequest((await register(server)).client_id);
  const blockPage = `/a/guide/blocks/${server.shared.block_id}`;
  const visitors = await refusalsFrom(server, await open(server, "/a"), [blockPage]);
  const scriptPages = [];
  for (const body of ["return 1", "throw 1"])
    scriptPages.push(`/console/receipts/${(await server.dispatch({ key: "SCRIPT_RUN", body })).receipt}`);
  const owner = await open(server, "/a", { owner: true });
  const owners = await refusalsFrom(server, owner, [
    "/console",
    `/oauth/authorize?${request}`,
    blockPage,
    ...scriptPages,
  ]);
  expect(visitors.length).toBeGreaterThan(1);
  expect(owners.length).toBeGreaterThan(50);
  expect([...visitors, ...owners].filter(({ message, field }) => !field || API_WORDS.test(message))).toEqual(
    [],
  );
});
