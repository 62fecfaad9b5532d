import { parseStored } from "../../../kernel/json.js";
import { readSetting, setOnce } from "../../../kernel/store/queries.js";
import type { Store } from "../../../kernel/store/store.js";
import { MOST_WAITING, type Waiting, type WaitingSource } from "../../../kernel/waiting.js";

/** So many notices of one kind may go at once, before its `noticeSeconds` space them out. */
const BURST = 10;
/** More new things than this are told of in one text. */
const MOST_SEPARATE = 3;
const MOST_REMEMBERED = 10 * MOST_WAITING;

type Notice = Omit<Waiting, "id">;
/** `refilledAt` is when a whole burst is allowed again. */
type Notified = { ids: string[]; refilledAt: number };

/**
 * Takes the notices that are due for one kind of thing. What has been told is stored, and changed by compare and
 * swap, so that neither a restart nor a second node tells it again. What is over the rate waits, and is told together
 * at `moreAt`.
 */
export async function takeDue(
  store: Store,
  source: WaitingSource,
): Promise<{ notices: Notice[]; moreAt?: number }> {
  const name = `notified of ${source.kind}`;
  const stored = await readSetting(store.db, name);
  const told: Notified = stored === undefined ? { ids: [], refilledAt: 0 } : parseStored<Notified>(stored);
  const waiting = await source.list();
  const known = new Set(told.ids);
  const fresh = waiting.filter(({ id }) => !known.has(id));
  const [now, interval] = [Date.now(), source.noticeSeconds * 1000];
  // A debt beyond a whole burst means that the clock has stepped back.
  const debt = told.refilledAt - now > BURST * interval ? 0 : Math.max(0, told.refilledAt - now);
  const allowed = Math.floor(BURST - debt / interval);
  const notices =
    allowed === 0
      ? []
      : fresh.length <= Math.min(allowed, MOST_SEPARATE)
        ? fresh.toReversed()
        : [summaryOf(source, fresh)];
  const current = waiting.map(({ id }) => id).filter((id) => notices.length > 0 || known.has(id));
  // A full list may have left out older things that still wait.
  const ids = [...new Set([...current, ...(waiting.length < MOST_WAITING ? [] : told.ids)])].slice(
    0,
    MOST_REMEMBERED,
  );
  const moreAt = allowed === 0 && fresh.length > 0 ? told.refilledAt - (BURST - 1) * interval : undefined;
  if (notices.length === 0 && ids.length === told.ids.length) return { notices, moreAt };
  const value = JSON.stringify({
    ids,
    refilledAt: now + debt + notices.length * interval,
  } satisfies Notified);
  const isTaken = await store.transaction(async ({ db }) =>
    stored === undefined
      ? setOnce(db, name, value)
      : db
          .updateTable("settings")
          .set({ value })
          .where("name", "=", name)
          .where("value", "=", stored)
          .returning("name")
          .executeTakeFirst(),
  );
  return { notices: isTaken ? notices : [], moreAt };
}

const summaryOf = ({ kind, path }: WaitingSource, { length }: Waiting[]): Notice => ({
  text: `${length < MOST_WAITING ? length : `At least ${length}`} new ${kind} are waiting for you.`,
  path,
});
