import { expect, test } from "vitest";
import { sha256 } from "../../src/kernel/hash.js";
import { DIALECTS, MIGRATIONS } from "../../src/kernel/store/migrate.js";

/** In order. Add a migration here when it is released, and never change a line: stored databases have run it. */
const RELEASED = [
  "51ae168d5b6dc7f4",
  "fa47cbe12c14d437",
  "25958976899ce4d8",
  "fc9f3114acdfce53",
  "b495becbdad03a53",
  "217c87c4182dcacf",
  "7ac9e648f32d3f44",
  "ec698a9dd04d38e9",
  "f7c11f08ab23e619",
  "b7cdecd3201fae31",
  "8d49f727d434353f",
  "ba62f012426b912d",
  "fa2fe7fdc583faa3",
];

test("the SQL of released migrations has not changed, for either database", () => {
  const hashes = MIGRATIONS.slice(0, RELEASED.length).map((migration) =>
    sha256(JSON.stringify([migration(DIALECTS.sqlite), migration(DIALECTS.postgres)])).slice(0, 16),
  );
  expect(hashes).toEqual(RELEASED);
});
