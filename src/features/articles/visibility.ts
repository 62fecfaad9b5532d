import { type RawBuilder, sql } from "kysely";
import type { Rights } from "./rights.js";

// What the methods of Rights decide for one record, as conditions for the queries that page many.

type Condition = RawBuilder<boolean>;

const anyOf = (conditions: Condition[]): Condition =>
  conditions.length === 0 ? sql`1 = 0` : sql`(${sql.join(conditions, sql` or `)})`;

const forCovered = (rights: Rights, condition: (slug: string) => Condition): Condition =>
  rights.coversAll ? sql`1 = 1` : anyOf(rights.narrowedTo.map(condition));

/** A slug holds no wildcard. */
export const writtenIn = (slug: string): Condition => sql`(' ' || audience || ' ') like ${`% ${slug} %`}`;

/** As `Rights.reads`, on `articles`. */
export const readBy = (rights: Rights): Condition =>
  anyOf([sql`articles.public = 1`, forCovered(rights, (slug) => sql`articles.slug = ${slug}`)]);

/** As `Rights.coversAny`, on versions or feedback. */
export const coveredBy = (rights: Rights): Condition => forCovered(rights, writtenIn);

/** As `Rights.sees`, on versions or feedback. */
export const seenBy = (rights: Rights): Condition => anyOf([sql`public = 1`, coveredBy(rights)]);
