/** The few things that the two databases spell differently. */
export interface Dialect {
  kind: "sqlite" | "postgres";
  /** A 64-bit integer. As a primary key it is also SQLite's row id. */
  long: string;
  /** Statements after which the table refuses every update and delete. */
  appendOnly(table: string): string[];
}

/** A migration's statements. Once released it is never edited: add another. */
export type Migration = (dialect: Dialect) => string[];
