import fc from "fast-check";
import { expect, test } from "vitest";
import { digestOf, GENESIS, hashOfEntry } from "../../src/kernel/ledger/chain.js";
import { hasValidSignature, newSigningKey, Signer } from "../../src/kernel/ledger/signer.js";
import { ChainVerifier } from "../../src/kernel/ledger/verify.js";

const RUNS = { seed: 20_260_131, numRuns: 3000 };

/** The lines of an export with payloads: one entry for each text, and a payload where it is not null. */
function linesOf(texts) {
  let head = GENESIS;
  return texts.flatMap((text) => {
    const seq = head.seq + 1;
    const payload = { seq, salt: seq.toString(16).padStart(32, "a"), input: text, output: null };
    const entry = {
      v: 1,
      seq,
      at: "2026-01-31T12:00:00.000Z",
      actor: "owner",
      action: "call",
      subject: text,
      receipt: `inv_${seq}`,
      state: "ok",
      task: null,
      input_digest: digestOf(payload.salt, text),
      output_digest: null,
      supersedes: null,
      prev_hash: head.hash,
    };
    head = { ...entry, hash: hashOfEntry(entry) };
    return text === null ? [head] : [head, payload];
  });
}

function faultIn(lines, checkpoint) {
  const verifier = new ChainVerifier(checkpoint);
  lines.every((line) => verifier.add(line));
  return verifier.finish().fault;
}

const chains = fc
  .array(fc.option(fc.string({ unit: "grapheme" })), { minLength: 2, maxLength: 12 })
  .map(linesOf);
const entriesOf = (lines) => lines.filter((line) => "hash" in line);
const pick = (items, number) => items[number % items.length];

test("an untouched chain passes against a checkpoint at any entry", () => {
  fc.assert(
    fc.property(chains, fc.nat(), (lines, place) => {
      expect(faultIn(lines, pick(entriesOf(lines), place))).toBeUndefined();
    }),
    RUNS,
  );
});

test("changing, dropping or adding any one field is caught, whether or not the hash is made anew", () => {
  const values = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }),
    fc.integer({ min: 0, max: 13 }),
    fc.constant(undefined),
  );
  fc.assert(
    fc.property(
      chains,
      fc.nat(),
      fc.nat(),
      values,
      fc.boolean(),
      (lines, place, fieldPlace, value, rehash) => {
        const line = pick(lines, place);
        const field = pick([...Object.keys(line), "added"], fieldPlace);
        const changed = JSON.parse(JSON.stringify({ ...line, [field]: value }));
        if (rehash && "hash" in line) changed.hash = hashOfEntry(changed);
        fc.pre(JSON.stringify(changed) !== JSON.stringify(line));
        const fault = faultIn(lines.with(lines.indexOf(line), changed), entriesOf(lines).at(-1));
        expect(fault).toBeDefined();
        if (!rehash && field !== "seq")
          expect(fault.seq - line.seq).toBe(field === "salt" && value === undefined ? 1 : 0);
      },
    ),
    RUNS,
  );
});

test("removing, repeating, moving or cutting at any entry is named at the right place", () => {
  fc.assert(
    fc.property(chains, fc.nat(), fc.nat(), (lines, one, other) => {
      const entries = entriesOf(lines);
      const head = entries.at(-1);
      const [entry, second] = [pick(entries, one), pick(entries, other)].sort((a, b) => a.seq - b.seq);
      const { seq } = entry;
      expect(
        faultIn(
          lines.filter((line) => line.seq !== seq),
          head,
        ),
      ).toMatchObject({ kind: entry === head ? "truncated" : "removed", seq });
      expect(faultIn(lines.slice(0, lines.indexOf(entry)), head)).toMatchObject({ kind: "truncated", seq });
      expect(faultIn(entries.toSpliced(second.seq, 0, entry), head)).toMatchObject({
        kind: "reordered",
        seq: second.seq + 1,
      });
      if (entry === second) return;
      const swapped = lines.map((line) => (line === entry ? second : line === second ? entry : line));
      expect(faultIn(swapped, head)).toMatchObject({ kind: "reordered", seq });
    }),
    RUNS,
  );
});

test("a payload cannot be changed in a way that keeps its digest", () => {
  const [entry, payload] = linesOf(["1000"]);
  for (const change of [{ salt: `${payload.salt}1`, input: "000" }, { input: 1000 }, { input: ["1000"] }]) {
    expect(faultIn([entry, { ...payload, ...change }])).toMatchObject({ kind: "edited", seq: 1 });
  }
});

test("a signature covers every field, and is read whole", () => {
  const signed = new Signer(newSigningKey()).sign({ type: "checkpoint", seq: 3 });
  expect(hasValidSignature(signed)).toBe(true);
  for (const change of [
    { seq: 2 },
    { type: "receipt" },
    { added: 1 },
    { signature: `${signed.signature}zz` },
    { signature: null },
    { public_key: 7 },
  ]) {
    expect(hasValidSignature({ ...signed, ...change })).toBe(false);
  }
});
