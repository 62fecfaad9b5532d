import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "./storage.js";

// Node reads X.509 but cannot write it, and a machine may lack openssl. The fields are those of RFC 5280, in DER.

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const size = body.length;
  const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}
const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(0x06, Buffer.from(hex, "hex"));

const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));
const IS_AUTHORITY = sequence(oid("551d13"), der(0x01, [255]), der(0x04, sequence(der(0x01, [255]))));
const commonName = (name) => sequence(der(0x31, sequence(oid("550403"), der(0x0c, name))));
const daysFromNow = (days) =>
  der(0x17, new Date(Date.now() + days * 86_400_000).toISOString().replace(/^\d\d|[-:T]|\.\d+/g, ""));

function subjectAltName(names) {
  const entries = names.split(",").map((name) => {
    const [kind, value] = name.split(":");
    return kind === "IP" ? der(0x87, value.split(".").map(Number)) : der(0x82, value);
  });
  return sequence(oid("551d11"), der(0x04, sequence(...entries)));
}

const newParty = (name) => ({ name, ...generateKeyPairSync("ec", { namedCurve: "prime256v1" }) });

function certify(subject, issuer, serial, extension) {
  const signed = sequence(
    der(0xa0, der(0x02, [2])),
    der(0x02, [serial]),
    ECDSA_WITH_SHA256,
    commonName(issuer.name),
    sequence(daysFromNow(-1), daysFromNow(2)),
    commonName(subject.name),
    subject.publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(extension)),
  );
  const signature = der(0x03, [0], sign("sha256", signed, issuer.privateKey));
  return new X509Certificate(sequence(signed, ECDSA_WITH_SHA256, signature)).toString();
}

/** A new certificate authority, and a certificate that it signed for the given subjectAltName. */
export function privateAuthority(names = "DNS:localhost,IP:127.0.0.1") {
  const [authority, host] = [newParty("test-ca"), newParty("test-host")];
  const file = join(temporaryFolder(), "ca.pem");
  writeFileSync(file, certify(authority, authority, 1, IS_AUTHORITY));
  const key = host.privateKey.export({ type: "pkcs8", format: "pem" });
  return { file, certificate: { key, cert: certify(host, authority, 2, subjectAltName(names)) } };
}
