import { z } from "zod";

const HUNDRED_YEARS = 100 * 365 * 24 * 60 * 60;

const terms = z.union([z.array(z.string()), z.string()]);

/** What minting and editing a token both take. */
export const tokenArguments = {
  scope: terms.describe(
    "any of viewer, member, approver, read, act, row:KEY, rows:A,B, pfx:X_, provider:x, ontology:x, article:slug, decide:TERM, except:TERM",
  ),
  ttl: z.int().min(1).max(HUNDRED_YEARS),
  uses: z.int().min(1),
  name: z.string().max(200),
  approve: terms,
  allowance: z.int().min(1),
  rate: z.int().min(1).max(1e9),
};
