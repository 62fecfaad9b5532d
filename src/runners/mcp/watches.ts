/** A caller that renews its watch finds the upstream still subscribed. */
const LINGER_MS = 1000;

interface Subscription {
  listeners: Set<() => void>;
  /** Resolves to what ends it. */
  opening: Promise<() => Promise<unknown>>;
}

/** One session's subscriptions to resources. Those who watch the same one share a subscription. */
export class Watches {
  private readonly byUri = new Map<string, Subscription>();

  constructor(private readonly subscribe: (uri: string) => Subscription["opening"]) {}

  add(uri: string, listener: () => void): { ready: Promise<unknown>; stop(): void } {
    const subscription = this.byUri.get(uri) ?? { listeners: new Set(), opening: this.subscribe(uri) };
    const { listeners, opening } = subscription;
    this.byUri.set(uri, subscription);
    listeners.add(listener);
    const endIfUnused = (): void => {
      if (listeners.size > 0 || this.byUri.get(uri) !== subscription) return;
      this.byUri.delete(uri);
      opening.then((end) => end()).catch(() => {});
    };
    const stop = (): void => {
      listeners.delete(listener);
      setTimeout(endIfUnused, LINGER_MS).unref();
    };
    return { ready: opening, stop };
  }

  /** A server may name a part of the resource that was subscribed to. */
  notify(changed: string): void {
    for (const [uri, { listeners }] of this.byUri)
      if (changed === uri || changed.startsWith(uri.replace(/\/?$/, "/")))
        for (const listener of listeners) listener();
  }
}
