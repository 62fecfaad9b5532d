import fc from "fast-check";
import { expect, test } from "vitest";
import { blocksOf, post, putArticle, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";
import { hashOf } from "../support/workspace.js";

const KINDS = ["edit", "split", "isolate", "merge", "move", "reuse", "insert", "copy", "delete", "put"];
const BOUNDARY_KINDS = ["split", "isolate", "merge", "copy"];
const NOT_PROPOSED = ["insert", "copy", "put"];

const textOf = (blocks) => blocks.map(({ content, separator_after }) => content + separator_after).join("");

/** Articles as lists of blocks, and each block as all its versions. It learns only ids from the server. */
class Model {
  articles = new Map();
  blocks = [];
  sentences = 0;

  words = () => [1, 2, 3].map(() => `Sentence${++this.sentences} ends.`).join(" ");

  create(content) {
    const block = { versions: [content] };
    this.blocks.push(block);
    return block;
  }

  cut(block, [first, ...rest]) {
    block.versions.push(first);
    const pieces = rest.map((content) => this.create(content));
    for (const list of this.articles.values())
      if (list.includes(block)) list.splice(list.indexOf(block) + 1, 0, ...pieces);
  }

  /** Makes the change, and gives the arguments that ask the server for the same. `shown` is the server's graph. */
  apply(kind, slug, pick, place, shown) {
    const list = this.articles.get(slug);
    const position = place % (list.length + 1);
    if (kind === "insert" || list.length === 0) {
      list.splice(position, 0, this.create(this.words()));
      return { kind: "insert", rest: { position, content: list[position].versions[0] } };
    }
    const index = pick % list.length;
    const block = kind === "reuse" ? this.blocks[pick % this.blocks.length] : list[index];
    const content = block.versions.at(-1);
    const call = (rest = {}) => ({
      kind,
      pinned: { block_id: block.id, expected_hash: hashOf(content) },
      rest,
    });
    const sentences = content.includes("\n") ? [] : content.split(/(?<=\.) /);
    if (kind === "edit") {
      block.versions.push(this.words());
      return call({ content: block.versions.at(-1) });
    }
    if (kind === "split" && sentences.length > 1) {
      this.cut(block, [sentences[0], sentences.slice(1).join(" ")]);
      return call({ split_at: sentences[0].length + 1 });
    }
    if (kind === "isolate" && sentences.length > 2) {
      this.cut(block, [sentences[0], sentences[1], sentences.slice(2).join(" ")]);
      return call({ selected_text: sentences[1] });
    }
    if (kind === "merge" && list[index + 1]) {
      const next = list[index + 1].versions.at(-1);
      list.splice(index, 2, this.create(content + shown[index].separator_after + next));
      return call({ next_hash: hashOf(next) });
    }
    if (kind === "move" && place % list.length !== index) {
      const to_position = place % list.length;
      list.splice(to_position, 0, ...list.splice(index, 1));
      return call({ to_position });
    }
    if (kind === "reuse" && !list.includes(block)) {
      list.splice(position, 0, block);
      return call({ position });
    }
    if (kind === "copy" || kind === "delete") {
      list.splice(index, 1, ...(kind === "copy" ? [this.create(content)] : []));
      return call();
    }
    return kind === "put" ? { kind } : undefined;
  }
}

async function perform(server, slug, { kind, pinned, rest }, proposed, shown) {
  if (kind === "put") return putArticle(server, slug, textOf(shown), { title: `Titled ${shown.length}` });
  if (!proposed || NOT_PROPOSED.includes(kind))
    return succeeded(await post(server, kind, { ...(kind !== "edit" && { slug }), ...pinned, ...rest }));
  const suggestion = { article_slug: slug, ...pinned, kind, payload: rest, note: "Better." };
  const { id } = succeeded(await post(server.keyless, "suggest", suggestion));
  return succeeded(await post(server, `proposals/${id}/accept`));
}

async function compare(server, model) {
  const graphs = new Map();
  for (const [slug, list] of model.articles) {
    const shown = await blocksOf(server, slug);
    for (const [index, block] of list.entries()) block.id ??= shown[index]?.block_id;
    expect(shown).toMatchObject(
      list.map((block, position) => ({
        position,
        block_id: block.id,
        content: block.versions.at(-1),
        current_version: block.versions.length,
        reference_count: [...model.articles.values()].filter((other) => other.includes(block)).length,
      })),
    );
    for (const { separator_after } of shown.slice(0, -1)) expect(separator_after).toMatch(/^\s+$/);
    graphs.set(slug, shown);
  }
  return graphs;
}

test("random actions over articles that share blocks agree with a model", { timeout: 120_000 }, async () => {
  const server = await startServer({ limits: { keyless_writes_per_minute: 1e6 } });
  const step = fc.tuple(fc.constantFrom(...KINDS, "reuse"), fc.nat(2), fc.nat(99), fc.nat(99), fc.boolean());
  const performed = new Set();
  let run = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 25, maxLength: 35 }), async (steps) => {
      const model = new Model();
      const slugs = ["a", "b", "c"].map((name) => `${name}${run++}`);
      for (const slug of slugs) {
        const contents = [model.words(), model.words()];
        model.articles.set(
          slug,
          contents.map((content) => model.create(content)),
        );
        await putArticle(server, slug, `${contents.join("\n\n")}\n`);
      }
      let graphs = await compare(server, model);
      for (const [kind, article, pick, place, proposed] of [
        ["reuse", 1, 0, 1],
        ["reuse", 2, 0, 0],
        ...steps,
      ]) {
        const slug = slugs[article];
        const before = graphs;
        const call = model.apply(kind, slug, pick, place, before.get(slug));
        if (!call) continue;
        await perform(server, slug, call, proposed, before.get(slug));
        performed.add(call.kind);
        graphs = await compare(server, model);
        const untouched = BOUNDARY_KINDS.includes(call.kind)
          ? slugs
          : slugs.filter((other) => other !== slug && call.kind !== "edit");
        for (const other of untouched) expect(textOf(graphs.get(other))).toBe(textOf(before.get(other)));
      }
      for (const slug of slugs) {
        const text = textOf(graphs.get(slug));
        expect(await server.get(`/api/articles/${slug}`)).toMatchObject({
          markdown: text,
          body_hash: hashOf(text),
        });
      }
      for (const { id, versions } of model.blocks) {
        const history = await server.get(`/api/blocks/block/${id}/history`);
        expect(history.versions.map(({ content }) => content).reverse()).toEqual(versions);
      }
    }),
    { seed: 20_261_225, numRuns: 6, endOnFailure: true },
  );
  expect([...performed].sort()).toEqual([...KINDS].sort());
});
