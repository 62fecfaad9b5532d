// Keeps a console page up to date while someone is there, and otherwise says how old it is.
import { closest, element } from "./dom.js";
import { reading, refresh, SignedOut } from "./refresh.js";

const TICK_MS = 1000;
const LIVE_MS = 3000;
/** Older than this, a page no longer calls itself live. */
const OLD_MS = 10_000;
/** With nobody at the page, it slows down and then stops, since each fetch is billed on some hosts. */
const SLOW = { afterMs: 2 * 60_000, everyMs: 30_000 };
const STOP_AFTER_MS = 15 * 60_000;
/** Where rows read are billed, a page keeps to this many a second: 1.4 million in eight hours. */
const READS_A_SECOND = 50;
/** Nothing moves for this long after a pointer was on its way to a press. */
const AIMING_MS = 1000;

let [seenAt, triedAt, aimedAt] = [Date.now(), Date.now(), 0];
let isPressing = false;

const isCostly = (): boolean => document.querySelector("main[data-costly]") !== null;
const isAbandoned = (): boolean => Date.now() - seenAt > STOP_AFTER_MS;
const isUndisturbed = (): boolean =>
  !isPressing && Date.now() - aimedAt > AIMING_MS && !document.querySelector("form[aria-busy=true]");

function pauseMs(): number {
  const reads = Number(document.querySelector("main")?.dataset.reads ?? 0);
  return Math.max(
    Date.now() - seenAt > SLOW.afterMs ? SLOW.everyMs : LIVE_MS,
    (1000 * reads) / READS_A_SECOND,
  );
}

function update(mayApply?: () => boolean): void {
  triedAt = Date.now();
  // A failure is shown beside the page's age.
  refresh({ mayApply }).catch(() => {});
}

function tick(): void {
  const isDue = Date.now() - Math.max(triedAt, reading.at) >= pauseMs() && reading.underWay === 0;
  const isStopped = document.hidden || isCostly() || isAbandoned() || reading.failure instanceof SignedOut;
  if (isDue && !isStopped && isUndisturbed()) update(isUndisturbed);
  showAge();
}

const words = element("span", {});
const refreshButton = element("button", { type: "button", onclick: () => update() }, "Refresh");
const status = element("div", { id: "age" }, words, refreshButton);
let shown: string | undefined;

function showAge(): void {
  const { at, failure } = reading;
  const reason = failure?.message ?? (isAbandoned() && !isCostly() ? "Paused while you were away." : "");
  const isLive = !reason && !isCostly() && Math.max(Date.now() - at, pauseMs()) < OLD_MS;
  const state = isLive ? "live" : `${at} ${reason} ${new Date().toDateString()}`;
  if (state === shown) return;
  shown = state;
  status.className = isLive ? "live" : reason && "stopped";
  refreshButton.hidden = isLive;
  words.replaceChildren(...(isLive ? ["Live"] : ["As of ", clockTime(at), reason && `. ${reason}`]));
  // In another tab, so that what was typed in this one stays.
  if (failure instanceof SignedOut)
    words.append(" ", element("a", { href: location.href, target: "_blank" }, "Sign in again"));
}

function clockTime(at: number): string {
  const isToday = new Date(at).toDateString() === new Date().toDateString();
  return new Date(at).toLocaleString(undefined, {
    timeStyle: "short",
    dateStyle: isToday ? undefined : "medium",
  });
}

function notePresence({ type, target }: Event): void {
  seenAt = Date.now();
  if (type.startsWith("pointer") && closest(target, "a, button, summary, [type=checkbox]")) aimedAt = seenAt;
  if (type !== "pointermove") isPressing = type === "pointerdown";
}

function onReturn(): void {
  if (document.hidden) return;
  [seenAt, aimedAt, isPressing] = [Date.now(), 0, false];
  showAge();
  update(isUndisturbed);
}

export function stayLive(): void {
  status.dataset.keep = "";
  document.querySelector("main")?.append(status);
  for (const type of [
    "pointermove",
    "pointerdown",
    "pointerup",
    "pointercancel",
    "contextmenu",
    "keydown",
    "wheel",
  ])
    addEventListener(type, notePresence, { capture: true, passive: true });
  // A page that comes back from the back/forward cache becomes visible too.
  document.addEventListener("visibilitychange", onReturn);
  addEventListener("online", () => isAbandoned() || update(isUndisturbed));
  document.addEventListener("refreshed", showAge);
  setInterval(tick, TICK_MS);
  showAge();
}
