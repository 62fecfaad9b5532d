const TODAY = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const EARLIER = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function localiseTimes(within: ParentNode): void {
  for (const element of within.querySelectorAll("time")) {
    const at = new Date(element.dateTime);
    if (Number.isNaN(at.getTime())) continue;
    const style =
      element.dataset.style === "clock"
        ? { timeStyle: "short" as const }
        : element.dataset.style === "day"
          ? { month: "short" as const, day: "numeric" as const }
          : undefined;
    const usual = at.toDateString() === new Date().toDateString() ? TODAY : EARLIER;
    element.textContent = (style ? new Intl.DateTimeFormat(undefined, style) : usual).format(at);
  }
}
