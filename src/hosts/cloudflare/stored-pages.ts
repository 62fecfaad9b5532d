import { gunzipSync, gzipSync } from "node:zlib";
import { sha256 } from "../../kernel/hash.js";
import type { RenderOptions } from "../../kernel/host/markdown.js";
import { type MarkdownJob, tooComplex, wasCutOff } from "../shared/markdown.js";
import type { Storage } from "./platform.js";
import type { ObjectStore } from "./store/store.js";

/** Without `packed`, rendering was cut off. */
type Page = { hash: string; packed?: Uint8Array };

/**
 * Each article's latest rendering. Memory holds few and loses them at each sleep, and a visitor could otherwise have
 * the one thread render again and again. Only a new text or a new version of the server causes a write.
 */
export class StoredPages {
  constructor(
    private readonly storage: Storage,
    private readonly store: ObjectStore,
  ) {}

  async once({ args }: MarkdownJob, render: () => Promise<unknown>): Promise<unknown> {
    // The address of an article's images names it.
    const key = `page ${(args[1] as RenderOptions).imageBase}`;
    const hash = sha256(BUILT.codeHash + JSON.stringify(args));
    const stored = await this.store.whenFree(() => this.storage.kv.get<Page>(key));
    if (stored?.hash === hash) {
      if (!stored.packed) throw tooComplex("takes too many steps");
      return JSON.parse(gunzipSync(stored.packed).toString());
    }
    try {
      const rendered = await render();
      // A copy, since a Buffer would be stored with all of the memory behind it.
      await this.keep(key, {
        hash,
        packed: new Uint8Array(gzipSync(JSON.stringify(rendered), { level: 1 })),
      });
      return rendered;
    } catch (error) {
      if (wasCutOff(error)) await this.keep(key, { hash });
      throw error;
    }
  }

  /** The page is shown even if it is too large to store, or the day's writes are spent. */
  private keep(key: string, page: Page): Promise<void> {
    return this.store.whenFree(() => this.storage.kv.put(key, page)).catch(() => {});
  }
}
