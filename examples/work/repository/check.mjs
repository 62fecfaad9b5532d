import { total } from "./price.mjs";

const expected = 1800;
const actual = total(2000, 10);
console.log(`10% off 2000 cents: expected ${expected}, got ${actual}`);
process.exitCode = actual === expected ? 0 : 1;
