import type { PageContext } from "../../../doors/web/screen.js";

export interface TokenView {
  id: string;
  name: string | null;
  scope: string[];
  state: string;
  parent: string | null;
  task?: string;
  invitation?: string;
  vault: Record<string, string>;
  approve: string | null;
  rate: number | null;
  uses: number | null;
  uses_left: number | null;
  created_at: string;
  expires_at: string | null;
}

export type TokenPage = { total: number; tokens: TokenView[]; next: string | null };
export type NameOf = (actor: string) => string;

export const labelOf = ({ id, name }: TokenView): string => name?.trim() || `tok_…${id.slice(-6)}`;

/** Looks up, in one read, what to call these actors. */
export async function namesOf(context: PageContext, actors: (string | null | undefined)[]): Promise<NameOf> {
  const ids = [...new Set(actors)].flatMap((actor) => (actor?.startsWith("tok_") ? actor : []));
  const tokens =
    ids.length > 0
      ? (await context.readUntyped<TokenPage>("TOKEN_LIST", { ids, limit: ids.length })).tokens
      : [];
  const names = new Map(tokens.map((token) => [token.id, labelOf(token)]));
  return (actor) => names.get(actor) ?? actor;
}
