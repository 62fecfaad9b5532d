import { expect, test } from "vitest";
import { messageOf } from "../../src/kernel/errors.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { resultOfBytes } from "../../src/kernel/media.js";
import { decodeTextFile } from "../../src/kernel/unicode.js";

test("Windows-1252 keeps the marks that Latin-1 lacks, in files and in answers", async () => {
  const bytes = Buffer.from("\x93caf\xe9\x94 \x96 5 \x80", "latin1");
  expect(decodeTextFile(bytes)).toBe("“café” – 5 €");
  for (const charset of ["windows-1252", "ISO-8859-1"])
    expect(await resultOfBytes(bytes, `text/plain; charset=${charset}`, DEFAULT_LIMITS)).toBe("“café” – 5 €");
});

test("a connection that failed at several addresses has a message", () => {
  expect(messageOf(new AggregateError([new Error("connect ECONNREFUSED")]))).toBe("connect ECONNREFUSED");
});
