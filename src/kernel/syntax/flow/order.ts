/** Puts each flow after the rows that it mentions, so that rows written together can be checked one by one. */
export function stepsFirst<Written extends { key?: unknown; type?: unknown; content?: unknown }>(
  rows: Written[],
): Written[] {
  const byKey = new Map(rows.map((row) => [String(row.key).toUpperCase(), row]));
  const seen = new Set<Written>();
  const ordered: Written[] = [];
  const visit = (row: Written | undefined): void => {
    if (!row || seen.has(row)) return;
    seen.add(row);
    const mentions = row.type === "flow" ? String(row.content).match(/\b[A-Z][A-Z0-9_]{0,63}(?=:)/g) : null;
    for (const key of mentions ?? []) visit(byKey.get(key));
    ordered.push(row);
  };
  for (const row of rows) visit(row);
  return ordered;
}
