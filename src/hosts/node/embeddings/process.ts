// The process that runs a local model. It reads one folder, downloads nothing, and ends with its server.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import type { Question, Reply } from "./local-model.js";

const PACKAGE = "@huggingface/transformers";
const FOLDER_FIX =
  "Give --embeddings a folder with config.json, tokenizer.json, tokenizer_config.json and onnx/.";

type Extract = (text: string, options: object) => Promise<{ data: Float32Array }>;
interface Transformers {
  env: Record<string, unknown>;
  pipeline(task: string, model: string, options: object): Promise<Extract>;
}

async function load(folder: string): Promise<Extract> {
  const { env, pipeline } = requirePackage();
  Object.assign(env, { allowRemoteModels: false, useFSCache: false, localModelPath: dirname(folder) });
  return pipeline("feature-extraction", basename(folder), {
    dtype: existsSync(join(folder, "onnx", "model_quantized.onnx")) ? "q8" : "fp32",
    local_files_only: true,
    // The other cores are the server's.
    session_options: { intraOpNumThreads: 1, interOpNumThreads: 1 },
  });
}

function requirePackage(): Transformers {
  try {
    return createRequire(import.meta.url)(PACKAGE);
  } catch (error) {
    throw new GrammarError(
      "unavailable",
      `A local model needs the package ${PACKAGE}: ${messageOf(error).split("\n")[0]}.`,
      `Install it beside grammar: npm install --global ${PACKAGE}`,
    );
  }
}

let loading: Promise<Extract> | undefined;

async function answer({ id, text }: Question): Promise<Reply> {
  try {
    loading ??= load(process.argv[2] as string);
    const { data } = await (await loading)(text, { pooling: "mean" });
    return { id, vector: [...data] };
  } catch (error) {
    if (error instanceof GrammarError) return { id, error: error.message, fix: error.fix };
    return { id, error: `The local model failed: ${messageOf(error)}`, fix: FOLDER_FIX };
  }
}

process.on("message", async (question: Question) => process.send?.(await answer(question)));
process.on("disconnect", () => process.exit());
