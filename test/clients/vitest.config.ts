import { defineConfig } from "vitest/config";

// Apart from the other tests, since run.sh must first install the clients and cut off the network.
export default defineConfig({
  test: { include: ["test/clients/*.test.ts"], testTimeout: 240_000, fileParallelism: false },
});
