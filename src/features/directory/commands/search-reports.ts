import { counted, indented, shown } from "../../../doors/cli/text.js";
import type { Miss, Misses } from "../rows/misses.js";

export function describeMisses({ misses, total, searches }: Misses): string {
  if (total === 0) return `No search has missed, of ${searches} with a receipt.`;
  const rest = total > misses.length ? [`${total - misses.length} more: raise --limit.`] : [];
  const advice = "Put the searcher's words in the right row's WHEN_TO_USE, with `grammar edit KEY`.";
  return [...misses.map(describeMiss), ...rest, advice].join("\n\n");
}

function describeMiss({ query, count, empty, actors, offered, last_at }: Miss): string {
  const details = [
    `Asked by ${actors.join(", ")}, last at ${last_at}`,
    ...(empty > 0 ? [`Found nothing ${counted(empty, "time")}`] : []),
    ...(offered.length > 0 ? [`Offered, and not called: ${offered.join(", ")}`] : []),
  ];
  return [shown(`${query} (${counted(count, "time")})`), ...indented(details)].join("\n");
}
