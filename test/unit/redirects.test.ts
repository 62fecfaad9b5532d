import fc from "fast-check";
import { expect, test } from "vitest";
import { destinationOf, isAmong } from "../../src/features/grants/redirects.js";

const REGISTERED = ["https://chat.example/back", "http://localhost:3000/back", "cursor://app/back"];
const PIECES = [
  "",
  "@",
  ":",
  ":1",
  "/",
  "\\",
  "#",
  "?",
  ".",
  "..",
  "%2e",
  "\t",
  " ",
  "0",
  "é",
  "other.example",
];

function isAccepted(registered, address) {
  try {
    return isAmong([registered], address) && Boolean(destinationOf(address));
  } catch {
    return false;
  }
}

test("however an accepted address is spelt, a browser takes the answer to the registered place", () => {
  const placeOf = (address) => {
    const { protocol, hostname, port, pathname, search, hash } = new URL(address);
    return [protocol, hostname, hostname === "localhost" ? "" : port, pathname, search, hash];
  };
  const edits = fc.array(fc.tuple(fc.nat(30), fc.nat(2), fc.constantFrom(...PIECES)), {
    minLength: 1,
    maxLength: 3,
  });
  let respelt = 0;
  fc.assert(
    fc.property(fc.constantFrom(...REGISTERED), edits, (registered, changes) => {
      const address = changes.reduce(
        (text, [at, cut, piece]) => text.slice(0, at) + piece + text.slice(at + cut),
        registered,
      );
      if (!isAccepted(registered, address)) return;
      if (address !== registered) respelt++;
      expect(placeOf(address)).toEqual(placeOf(registered));
    }),
    { seed: 1, numRuns: 5000 },
  );
  expect(respelt).toBeGreaterThan(0);
});
