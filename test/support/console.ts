import { expect } from "vitest";
import { seriousFindings } from "./browser.js";

/** Text that would run, load something or close its element, if a page took it for markup. */
export const HOSTILE = `"'></textarea></pre></title><img src=x onerror=alert(1) data-hostile><script>alert(2)</script>`;

export async function expectInert(page) {
  expect(await page.locator("[data-hostile], body script").count()).toBe(0);
}

/** Runs in the page. If the page scrolls sideways, names what reaches past the window. */
function overhanging() {
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth <= clientWidth) return [];
  const culprits = [...document.querySelectorAll("body *:not(.scrolls *)")]
    .filter((element) => element.getBoundingClientRect().right > clientWidth)
    .map((element) => element.outerHTML.slice(0, 100));
  return [`The page is ${scrollWidth} px wide.`, ...culprits.slice(0, 5)];
}

/** Passes axe and fits its window, on a wide screen in light and on a small phone in dark. */
export async function expectAccessible(page) {
  for (const [width, colorScheme] of [
    [320, "dark"],
    [1280, "light"],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    expect(await seriousFindings(page), `${page.url()} at ${width}`).toEqual([]);
    expect(await page.evaluate(overhanging), `${page.url()} at ${width}`).toEqual([]);
  }
}

/** Reaches a control with the Tab key alone. */
export async function tabTo(page, locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 200; presses++) {
    if (await locator.evaluate((control) => control === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`The Tab key does not reach ${locator}.`);
}

/** Does what coming back to the tab does, and waits until the page has been brought up to date. */
export const returnToTab = (page) =>
  page.evaluate(
    () =>
      new Promise((resolve) => {
        document.addEventListener("refreshed", () => resolve(undefined), { once: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }),
  );

/** Runs in the page. Follows every link into the console, a few of each kind, and gives the pages with their forms. */
export async function crawl(starts) {
  const headers = { "x-session-proof": localStorage.getItem("grammar-proof") };
  const [pages, counts, queue] = [[], new Map(), new Set(starts)];
  for (const address of queue) {
    const response = await fetch(address, { headers });
    const text = await response.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    const forms = [...page.querySelectorAll("form[data-action]")].flatMap((form) =>
      [...form.querySelectorAll("button")].map((button) => ({
        action: form.dataset.action,
        id: form.getAttribute("id"),
        typed: [
          ...form.querySelectorAll("textarea, input:not([type=hidden], [type=checkbox], [type=radio])"),
        ].map(({ name }) => name),
        fields: Object.fromEntries([...new FormData(form), [button.name, button.value]]),
      })),
    );
    pages.push({ address, status: response.status, text, forms });
    for (const link of page.querySelectorAll('a[href^="/console"]')) {
      const { pathname, search, searchParams } = new URL(link.getAttribute("href"), location.href);
      const kind = pathname.replace(/\/[A-Z][A-Z_\d]+/, "/KEY") + [...searchParams.keys()].join();
      const isDeep = searchParams.size > 1 && !searchParams.has("path");
      if (queue.has(pathname + search) || isDeep || counts.get(kind) >= 3) continue;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      queue.add(pathname + search);
    }
  }
  return pages;
}

/** Lets something else happen first, between the next press of a button and its arrival at the server. */
export const beforeNextAction = (page, action, happen) =>
  page.route(`**/console/actions/${action}`, (route) => happen().then(() => route.continue()), { times: 1 });
