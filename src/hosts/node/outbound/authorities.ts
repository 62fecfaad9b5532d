import { readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { messageOf } from "../../../kernel/errors.js";

const CERTIFICATE_VARIABLES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

/** Node's own certificate authorities and the environment's. Parsing them is slow, so it waits for a use. */
export function trustedAuthorities(env: NodeJS.ProcessEnv): () => SecureContext {
  let context: SecureContext | undefined;
  return () => {
    if (context) return context;
    const extra = CERTIFICATE_VARIABLES.flatMap((variable) => readCertificates(variable, env[variable]));
    context = createSecureContext(extra.length > 0 ? { ca: [...rootCertificates, ...extra] } : {});
    return context;
  };
}

function readCertificates(variable: string, file: string | undefined): string[] {
  try {
    return file ? [readFileSync(file, "utf8")] : [];
  } catch (error) {
    // As in Node itself, a stale variable does not stop calls to hosts with public certificates.
    process.emitWarning(`Ignoring ${variable}: ${messageOf(error)}`);
    return [];
  }
}
