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
