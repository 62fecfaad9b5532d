/** What the rows that import and manage sources have in common. */
export const MANAGING = { ontology: "directory", tier: "deep", sensitive: true } as const;
