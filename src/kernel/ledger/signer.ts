import {
  createHmac,
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  sign,
  verify,
} from "node:crypto";
import { canonicalJson } from "../hash.js";
import type { JsonObject } from "../json.js";

/** A statement with the raw Ed25519 public key and the signature, both in hex. */
export type Signed<Statement extends JsonObject> = Statement & { public_key: string; signature: string };

export const newSigningKey = (): string =>
  generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString();

/** Signs a statement, together with the public key, as RFC 8785 JSON. */
export class Signer {
  readonly publicKey: string;
  private readonly key: KeyObject;

  constructor(privateKey: string) {
    this.key = createPrivateKey(privateKey);
    this.publicKey = Buffer.from(
      createPublicKey(this.key).export({ format: "jwk" }).x ?? "",
      "base64url",
    ).toString("hex");
  }

  /** A key for some other use, which lasts as long as the database does. */
  deriveKey(label: string): string {
    const secret = this.key.export({ type: "pkcs8", format: "der" });
    return createHmac("sha256", secret).update(label).digest("base64url");
  }

  sign<Statement extends JsonObject>(statement: Statement): Signed<Statement> {
    const signed = { ...statement, public_key: this.publicKey };
    return { ...signed, signature: sign(null, Buffer.from(canonicalJson(signed)), this.key).toString("hex") };
  }
}

export function hasValidSignature({ signature, ...signed }: Signed<JsonObject>): boolean {
  // Buffer stops at the first character that is not hex, and would let what follows it pass unseen.
  if (!/^[0-9a-f]{128}$/.test(signature) || !/^[0-9a-f]{64}$/.test(signed.public_key)) return false;
  try {
    const x = Buffer.from(signed.public_key, "hex").toString("base64url");
    const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
    return verify(null, Buffer.from(canonicalJson(signed)), key, Buffer.from(signature, "hex"));
  } catch {
    return false;
  }
}
