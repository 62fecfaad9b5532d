import type { Context } from "../../../../doors/cli/command.js";
import type { AuditEntry, Schema } from "../../../../kernel/store/schema.js";

const ENTRIES_A_PAGE = 2000;

type Payload = Schema["payloads"];
type Page = { total: number; entries: AuditEntry[]; payloads?: Payload[]; next: number | null };

/** The lines of an export, a page at a time. A busy server's chain has no end, so this stops once past the head that it first saw. */
export async function* linesOfServer({
  client,
  output,
  options,
}: Context<{ payloads?: boolean }>): AsyncGenerator<(AuditEntry | Payload)[]> {
  let end: number | undefined;
  for (let after = 0; ; ) {
    const page = await client.get<Page>("/api/work/audit", {
      after,
      limit: ENTRIES_A_PAGE,
      payloads: options.payloads,
    });
    end ??= page.total;
    const payloads = new Map(page.payloads?.map((payload) => [payload.seq, payload]));
    yield page.entries.flatMap((entry) => {
      const payload = payloads.get(entry.seq);
      return payload ? [entry, payload] : entry;
    });
    if (page.next === null || page.next >= end) return;
    after = page.next;
    output.progress(`Read ${after} of ${end} entries`);
  }
}
