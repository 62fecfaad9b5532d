import { sha256 } from "../../kernel/hash.js";
import type { Storage } from "./platform.js";
import type { Settings } from "./settings.js";
import type { ObjectStore } from "./store/store.js";

const KEY = "address";
/** A wildcard route has any number. */
const MOST_NAMES = 100;

/** A Worker is not told its names, and learns them from the requests that Cloudflare routes to it. */
export class OwnAddress {
  private remembered?: string;
  private readonly seen = new Set<string>();

  constructor(
    private readonly storage: Storage,
    private readonly store: ObjectStore,
    private readonly settings: Settings,
  ) {
    this.remembered = storage.kv.get(KEY);
  }

  /** For links that are made outside any request. */
  readonly url = (): string | undefined => this.settings.publicUrl ?? this.remembered;

  readonly isOwnName = (hostname: string): boolean =>
    [this.url(), ...this.seen].some((url) => url && new URL(url).hostname === hostname);

  /** Keeps the address at which the owner key was last used, or until then the first one. */
  async learnFrom({ url, headers }: Request): Promise<void> {
    const { origin } = new URL(url);
    if (origin === this.remembered) return;
    const isOwner = sha256(headers.get("x-terminal-key") ?? "") === sha256(this.settings.ownerKey);
    // Only Cloudflare's own requests are HTTPS. Locally, a caller can claim any name.
    const isRouted = origin.startsWith("https:");
    if (isRouted && this.seen.size < MOST_NAMES) this.seen.add(origin);
    if (!isOwner && (this.remembered || !isRouted)) return;
    this.remembered = origin;
    await this.store.whenFree(() => this.storage.kv.put(KEY, origin));
  }
}
