// How `grammar backup` and `grammar restore` speak to a Worker, whose database they cannot open.

export const MOVE_PATH = "/api/move/";

export interface Table {
  name: string;
  columns: string[];
}

/** A long text travels apart from its row, a part at a time, under its hash. */
export type Cell = string | number | null | { hash: string };

/** Each is a POST to `MOVE_PATH` and its name, with the owner key. */
export interface MoveSteps {
  /** Shows that this is a Worker, and the caller its owner, before a key or any data is sent. */
  hello(request: object): object;
  /** Whether the vault is sealed under the key with this digest. */
  "vault-key"(request: { digest: string }): { in_force: boolean };

  /** Keeps this moment readable while the server goes on. A restore names itself, to read back what it wrote. */
  snapshot(request: { restore?: string }): { snapshot: string; format: number; tables: string[] };
  rows(request: { snapshot: string; table: Table; after?: number }): { rows: Cell[][]; next?: number };
  part(request: { snapshot: string; hash: string; part: number }): { text: string; more: boolean };
  release(request: { snapshot: string }): object;

  /** Begins a restore or takes it up again, and says how many rows each table has had. */
  restore(request: { restore: string; format: number; signing_key: string; vault_key?: string }): {
    done: Record<string, number>;
  };
  "add-part"(request: { restore: string; hash: string; bytes: number; part: number; text: string }): object;
  "add-rows"(request: { restore: string; table: Table; at: number; rows: Cell[][] }): object;
  finish(request: { restore: string; vault_key?: string }): { resealed: boolean };
  cancel(request: object): { cancelled: boolean };
}

export type StepRequest<Step extends keyof MoveSteps> = Parameters<MoveSteps[Step]>[0];
export type StepAnswer<Step extends keyof MoveSteps> = ReturnType<MoveSteps[Step]>;

export const identifier = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export const insertInto = ({ name, columns }: Table): string =>
  `insert into ${identifier(name)} (${columns.map(identifier)}) values`;
