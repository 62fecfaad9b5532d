/** The model that adds meaning to search. `model` names its stored vectors. */
export type EmbeddingSettings = RemoteModel | { model: string; folder: string };

/** An OpenAI-compatible base address. `key` is a vault name. */
export type RemoteModel = { model: string; url: string; key?: string };

/** Should give one list of numbers for each text, in order. Nothing has checked that it did. */
export type Embed = (texts: string[], signal: AbortSignal) => Promise<unknown[]>;
