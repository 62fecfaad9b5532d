import { describe, expect, it } from "vitest";
import { proxyFor } from "../../src/hosts/node/outbound/addresses.js";
import { createAddressPolicy, isPublicAddress } from "../../src/hosts/shared/outbound/addresses.js";
import { endpointOf } from "../../src/hosts/shared/outbound/request.js";

const target = (url: string) => endpointOf(new URL(url));

describe("isPublicAddress", () => {
  it.each(["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111"])("accepts %s", (address) => {
    expect(isPublicAddress(address)).toBe(true);
  });

  it.each([
    ["unspecified", ["0.0.0.0", "0.1.2.3", "::"]],
    ["loopback", ["127.0.0.1", "127.255.0.9", "::1"]],
    ["private", ["10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "fd00::1", "fec0::1"]],
    ["link-local", ["169.254.1.1", "fe80::1", "fe80::1%eth0"]],
    ["carrier-grade NAT", ["100.64.0.1", "100.127.255.255"]],
    ["multicast and broadcast", ["224.0.0.1", "255.255.255.255", "ff02::1"]],
    ["reserved", ["192.0.0.1", "198.18.0.1", "203.0.113.1", "240.0.0.1", "2001:db8::1"]],
    [
      "IPv4 in IPv6",
      ["::ffff:127.0.0.1", "::ffff:808:808", "::7f00:1", "64:ff9b::a00:1", "2002:a00:1::", "2001::1"],
    ],
  ])("refuses %s addresses", (_kind, addresses) => {
    expect(addresses.filter(isPublicAddress)).toEqual([]);
  });
});

describe("--allow-private", () => {
  it.each<[boolean | string[], string, string, boolean]>([
    [false, "http://wiki.internal", "10.0.0.5", false],
    [false, "http://example.com", "8.8.8.8", true],
    [true, "http://wiki.internal", "10.0.0.5", true],
    [["Wiki.Internal"], "http://wiki.internal.:81", "10.0.0.5", true],
    [["wiki.internal"], "http://other.wiki.internal", "10.0.0.5", false],
    [["wiki.internal:443"], "https://wiki.internal", "10.0.0.5", true],
    [["wiki.internal:443"], "http://wiki.internal", "10.0.0.5", false],
    [["10.0.0.0/24"], "http://wiki.internal", "10.0.0.5", true],
    [["10.0.0.0/24"], "http://wiki.internal", "10.0.1.5", false],
    [["10.0.0.0/24"], "http://wiki.internal", "fd00::1", false],
    [["fd00::/8"], "http://wiki.internal", "fd00::1", true],
    [["::1"], "http://localhost", "::1", true],
    [["[::1]:3000"], "http://[::1]:3000", "::1", true],
    [["[::1]:3000"], "http://[::1]:3001", "::1", false],
  ])("%j, for %s at %s: %s", (allowed, url, address, expected) => {
    const permits = createAddressPolicy(allowed)(target(url));
    expect(permits?.(address) ?? true).toBe(expected);
  });

  it.each(["http://wiki.internal", "10.0.0.0/99", "*", ""])("refuses the entry %j", (entry) => {
    expect(() => createAddressPolicy([entry])).toThrow(/--allow-private cannot use/);
  });
});

describe("proxyFor", () => {
  it("goes by the target's scheme, and prefers the lower-case variable", () => {
    const env = { HTTP_PROXY: "http://upper:1", http_proxy: "lower:2", HTTPS_PROXY: "https://secure" };
    expect(proxyFor(target("http://example.com"), env)?.origin).toBe("http://lower:2");
    expect(proxyFor(target("https://example.com"), env)?.origin).toBe("https://secure");
    expect(proxyFor(target("https://example.com"), { HTTP_PROXY: "http://upper:1" })).toBeUndefined();
  });

  it.each([
    ["", "http://localhost", false],
    ["*", "http://example.com", true],
    ["other.org, example.com", "http://api.example.com", true],
    [".example.com", "http://example.com", true],
    ["*.example.com", "http://api.example.com", true],
    ["example.com", "http://badexample.com", false],
    ["example.com:8080", "http://example.com:8080", true],
    ["example.com:8080", "http://example.com", false],
    ["10.0.0.0/8", "http://10.1.2.3", true],
    ["10.0.0.0/8", "http://example.com", false],
    ["<local>,::1", "http://[::1]:3000", true],
  ])("NO_PROXY=%s exempts %s: %s", (NO_PROXY, url, exempt) => {
    expect(proxyFor(target(url), { HTTP_PROXY: "proxy:3128", NO_PROXY }) === undefined).toBe(exempt);
  });

  it("refuses a proxy that it cannot speak to, without repeating its password", () => {
    expect(() => proxyFor(target("http://example.com"), { HTTP_PROXY: "socks5://me:hunter2@proxy" })).toThrow(
      /^The server's HTTP_PROXY is not the URL of an HTTP or HTTPS proxy\.$/,
    );
  });
});
