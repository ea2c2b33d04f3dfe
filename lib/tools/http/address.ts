import type { IPv4, IPv6 } from "ipaddr.js";
import { refuse } from "../../internal";

const ipaddr = (): typeof import("ipaddr.js") => require("ipaddr.js") as typeof import("ipaddr.js");

/** Whether an IP address is one of the public internet's: not loopback, private, link-local or reserved. */
export function isPublicAddress(address: string): boolean {
  const ips = ipaddr();
  if (!ips.isValid(address)) return false;
  const ip = ips.process(address);
  // A NAT64 gateway forwards to the IPv4 address in the last four bytes.
  if (within(ip, ips.parseCIDR("64:ff9b::/96")))
    return ips.fromByteArray(ip.toByteArray().slice(12)).range() === "unicast";
  return ip.range() === "unicast" && (ip.kind() === "ipv4" || within(ip, ips.parseCIDR("2000::/3")));
}

/** Whether a request for `url` may connect to `address`. */
export type AddressRule = (url: URL, address: string) => boolean;

/** Public addresses, and those of `allow`: each a host or address, with or without a port, or a CIDR range. */
export function addressRule(allow: readonly string[] = []): AddressRule {
  if (!Array.isArray(allow)) refuseEntry(allow);
  const rules = allow.map(ruleFor);
  return (url, address) => isPublicAddress(address) || rules.some((rule) => rule(url, address));
}

function ruleFor(entry: string): AddressRule {
  const ips = ipaddr();
  if (typeof entry !== "string") refuseEntry(entry);
  if (ips.isValidCIDR(entry)) return (_url, address) => within(ips.process(address), ips.parseCIDR(entry));

  const [, name, port] =
    /^(\[.+\]|[^:/*@]+)(?::(\d+))?$/.exec(ips.IPv6.isValid(entry) ? `[${entry}]` : entry) ?? [];
  if (!name || !URL.canParse(`http://${name}`)) refuseEntry(entry);
  const host = hostOf(new URL(`http://${name}`));
  return (url, address) =>
    (host === hostOf(url) || host === ips.process(address).toString()) &&
    (!port || port === (url.port || (url.protocol === "https:" ? "443" : "80")));
}

/** A URL's host name, without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

function within(ip: IPv4 | IPv6, range: [IPv4 | IPv6, number]): boolean {
  return ip.kind() === range[0].kind() && ip.match(range);
}

function refuseEntry(entry: unknown): never {
  const forms = '["localhost:3000", "wiki.internal", "10.0.0.0/8"]';
  refuse("http", `allow takes a list such as ${forms}, not ${JSON.stringify(entry)}.`);
}
