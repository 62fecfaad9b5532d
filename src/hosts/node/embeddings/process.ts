// The process that runs a local model. It reads two folders, downloads nothing, and ends with its server.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../../kernel/errors.js";
import type { Question, Reply } from "./local-model.js";
import { embeddingsFolder, RUNTIME_FILE, stateOfFiles, TOKENIZER_FILE } from "./pins.js";

const [dataFolder = "", folder = ""] = process.argv.slice(2);
const installed = embeddingsFolder(dataFolder);

/** Enough for 1,000 characters of prose. Time grows with the tokens, and a search waits for it. */
const MOST_TOKENS = 256;

// The parts of onnxruntime-web and @huggingface/tokenizers that are used.
type Tensor = { data: Float32Array; dims: number[] };
type Session = { inputNames: string[]; run(inputs: object): Promise<Record<string, Tensor>> };
interface Runtime {
  env: { wasm: { numThreads: number } };
  InferenceSession: { create(model: Uint8Array): Promise<Session> };
  Tensor: new (type: "int64", data: BigInt64Array, dims: number[]) => object;
}
interface Tokenizers {
  Tokenizer: new (tokenizer: object, config: object) => { encode(text: string): { ids: number[] } };
}

const importInstalled = <T>(file: string): Promise<T> => import(pathToFileURL(join(installed, file)).href);
const readJson = (file: string) => JSON.parse(readFileSync(join(folder, file), "utf8"));

async function load(): Promise<(text: string) => Promise<number[]>> {
  const { env, InferenceSession, Tensor } = await importInstalled<Runtime>(RUNTIME_FILE);
  const { Tokenizer } = await importInstalled<Tokenizers>(TOKENIZER_FILE);
  const config: { model_max_length?: number } = readJson("tokenizer_config.json");
  const tokenizer = new Tokenizer(readJson("tokenizer.json"), config);
  const mostTokens = Math.min(config.model_max_length ?? MOST_TOKENS, MOST_TOKENS);
  // The other cores are the server's.
  env.wasm.numThreads = 1;
  const quantized = join(folder, "onnx", "model_quantized.onnx");
  const session = await InferenceSession.create(
    readFileSync(existsSync(quantized) ? quantized : join(folder, "onnx", "model.onnx")),
  );
  return async (text) => {
    const { ids } = tokenizer.encode(text);
    // The last token marks the end, and stays.
    ids.splice(mostTokens - 1, ids.length - mostTokens);
    const tensorOf = (values: number[]) =>
      new Tensor("int64", BigInt64Array.from(values, BigInt), [1, ids.length]);
    const inputs: Record<string, object> = {
      input_ids: tensorOf(ids),
      attention_mask: tensorOf(ids.map(() => 1)),
      token_type_ids: tensorOf(ids.map(() => 0)),
    };
    const outputs = await session.run(
      Object.fromEntries(session.inputNames.map((name) => [name, inputs[name]])),
    );
    return meanOfTokens(outputs.last_hidden_state ?? (Object.values(outputs)[0] as Tensor));
  };
}

function meanOfTokens({ data, dims }: Tensor): number[] {
  const size = dims.at(-1) as number;
  const mean = new Array<number>(size).fill(0);
  for (const [at, value] of data.entries()) (mean[at % size] as number) += (value * size) / data.length;
  return mean;
}

const UNUSABLE = {
  absent: "A local model's runtime is not installed.",
  damaged: "The local model's installed files are damaged, unreadable or of another version.",
};

let loading: ReturnType<typeof load> | undefined;

async function answer({ id, text }: Question): Promise<Reply> {
  // Altered code would run unconfined, and altered weights would leave wrong vectors in the database.
  const state = loading ? "whole" : stateOfFiles(dataFolder);
  if (state !== "whole") return { id, error: UNUSABLE[state], fix: "Run `grammar embeddings install`." };
  try {
    loading ??= load();
    return { id, vector: await (await loading)(text) };
  } catch (error) {
    const fix = folder.startsWith(installed)
      ? "Check that 400 MB of memory are free."
      : "Give --embeddings a folder with tokenizer.json, tokenizer_config.json and onnx/.";
    return { id, error: `The local model failed: ${messageOf(error)}`, fix };
  }
}

// A session runs one text at a time.
let answered: Promise<unknown> = Promise.resolve();
process.on("message", (question: Question) => {
  answered = answered.then(async () => process.send?.(await answer(question)));
});
process.on("disconnect", () => process.exit());
