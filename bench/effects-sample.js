// Draws the samples of bench/effects.js. Nothing here knows the importer's rule or its word lists.
import { createHash } from "node:crypto";

const digest = (text) => createHash("sha256").update(text).digest("hex");

export const idOf = ({ file, method, path }) => digest(`${file} ${method} ${path}`).slice(0, 12);
const providerOf = ({ file }) => file.split("/")[0];
/** Whole providers go to one half, so the held-out half has naming habits that tuning never saw. */
const halfOf = (operation) => (digest(providerOf(operation))[0] < "8" ? "tuning" : "held-out");

const split = (text) => String(text ?? "").match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? [];

/** Words that only repeat the method are left out. */
function wordsOf({ path, definition: { operationId, summary, description } }) {
  const words = [
    ...split(operationId),
    ...split(
      path
        .split("/")
        .at(-1)
        .replace(/\{.*?\}/g, ""),
    ),
    ...split(summary || description).slice(0, 3),
  ].map((word) => word.toLowerCase());
  return [...new Set(words)].filter((word) => !/^(?:get|head|post|put|patch)$/.test(word));
}

/** Tests whether an operation has a word that, among all providers, mostly goes with methods other than GET. */
function resemblance(operations, { ratio, providers }) {
  const users = new Map();
  for (const operation of operations) {
    for (const word of wordsOf(operation)) {
      if (!users.has(word)) users.set(word, { safe: new Set(), other: new Set() });
      users.get(word)[/^(?:GET|HEAD)$/.test(operation.method) ? "safe" : "other"].add(providerOf(operation));
    }
  }
  return (operation) =>
    wordsOf(operation)
      .map((word) => users.get(word))
      .some(({ safe, other }) => other.size >= Math.max(providers, ratio * safe.size));
}

/** `uniform` is any GET or HEAD. `enriched` is one that is worded like the other methods. */
export function draw(operations, { half, seed, uniform, enriched, likeness }) {
  const pool = operations
    .filter((operation) => /^(?:GET|HEAD)$/.test(operation.method) && halfOf(operation) === half)
    .map((operation) => [digest(`${seed} ${idOf(operation)}`), operation])
    .sort(([first], [second]) => (first < second ? -1 : 1))
    .map(([, operation]) => operation);
  const capped = (list, cap) => {
    const counts = new Map();
    return list.filter((operation) => {
      const provider = providerOf(operation);
      return counts.set(provider, (counts.get(provider) ?? 0) + 1).get(provider) <= cap;
    });
  };
  const first = capped(pool, 3).slice(0, uniform);
  const rest = pool
    .filter((operation) => !first.includes(operation))
    .filter(resemblance(operations, likeness));
  return { uniform: first, enriched: capped(rest, 8).slice(0, enriched) };
}
