import { root, sessionProof } from "./server.js";

sessionProof.set(document.body.dataset.proof ?? "");
location.replace(`${root}/console`);
