import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Client } from "../../client/client.js";
import type { Context } from "../../doors/cli/command.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Place } from "./clients/clients.js";
import { tokenIn } from "./clients/entry.js";
import type { Findings, Found, Source, Why } from "./find.js";

type TokenView = { id: string; scope: string[] } & Record<
  "approve" | "rate" | "uses" | "expires_at" | "parent" | "vault",
  unknown
>;

/** One table of servers in a client's file, which gets one `grammar` entry. */
export interface Seat {
  source: Source;
  place: Place;
  project?: string;
  entries: Found[];
  /** The `grammar` entry that it has now, and that entry's token if this server accepts it. */
  ours?: Found;
  token?: TokenView;
}

export async function seatsOf(context: Context, { found, ours }: Findings): Promise<Seat[]> {
  const seats: Seat[] = [];
  for (const item of [...found, ...ours]) {
    const {
      source,
      project,
      entry: { place },
    } = item;
    const known = seats.find((seat) => seat.source === source && isDeepStrictEqual(seat.place, place));
    const seat = known ?? { source, place, project, entries: [] };
    if (!known) seats.push(seat);
    if (ours.includes(item)) seat.ours ??= item;
    else seat.entries.push(item);
  }
  for (const seat of seats) seat.token = await viewOf(context, seat.ours && tokenIn(seat.ours.entry.value));
  return seats;
}

async function viewOf({ connection }: Context, token: string | undefined): Promise<TokenView | undefined> {
  if (!token || !/^[\w-]+$/.test(token)) return undefined;
  const holder = new Client(async () => ({
    ...(await connection()),
    headers: { authorization: `Bearer ${token}` },
  }));
  return holder.get<TokenView>("/api/tokens/self").catch((error: unknown) => {
    if (error instanceof GrammarError && error.code !== "unavailable") return undefined;
    throw error;
  });
}

/** A client takes one entry of a name, so a project's `grammar` entry has to reach what the user's does as well. */
const seatsSeenFrom = (seat: Seat, seats: Seat[]): Seat[] =>
  seats.filter(
    (other) =>
      other === seat ||
      (other.source.client === seat.source.client &&
        (seat.project
          ? !other.project || other.project === seat.project
          : !other.project && dirname(other.source.path) === dirname(seat.source.path))),
  );

/** The scope that the seat's entry needs, once the entries that have a provider have moved. */
export function scopeFor(seat: Seat, seats: Seat[], providers: Map<Found, string>): string[] {
  const terms = seatsSeenFrom(seat, seats).flatMap((seen) => [
    ...(seen === seat || !seat.token ? (seen.token?.scope ?? []) : []),
    ...seen.entries.flatMap((item) => (providers.has(item) ? `provider:${providers.get(item)}` : [])),
  ]);
  return [...new Set(terms)].filter((term) => !(terms.includes("act") && term.startsWith("provider:")));
}

/** Setup replaces a token only with one that is the same but for the servers that it adds. */
export function obstacleAt(seat: Seat, seats: Seat[], { commandLine }: Context): Why | undefined {
  const client = seat.source.client ?? "CLIENT";
  for (const seen of seatsSeenFrom(seat, seats)) {
    const { ours, token } = seen;
    if (ours && !token) {
      return {
        reason: `The grammar entry in ${ours.source.path} holds no token that this server accepts.`,
        fix: `Remove that entry, or renew it with \`${commandLine("connect", client, "--write")}\`, and run setup again.`,
      };
    }
    if (!token || (seen === seat && token.scope.includes("act"))) continue;
    const { approve, rate, uses, expires_at, parent, vault } = token;
    if (approve || rate || uses || expires_at || parent || Object.keys(vault ?? {}).length > 0) {
      return {
        reason: `The token in ${seen.source.path} has limits that a wider one from setup would lose.`,
        fix: `Use \`${commandLine("import", "mcp")}\`, and mint the wider token yourself.`,
      };
    }
  }
  return undefined;
}
