import type { LookupAddress } from "node:dns";
import type { IncomingMessage } from "node:http";
import type { LookupFunction } from "node:net";
import { ToolError } from "../../index";
import { messageOf, readLimited } from "../../internal";
import { hostOf, type AddressRule } from "./address";

export interface RequestRules {
  permits: AddressRule;
  maxBytes: number;
  timeoutMs: number;
}

export interface Post {
  content: string;
  contentType: string;
}

export interface Page {
  /** After any redirects. */
  url: URL;
  body: Buffer;
  contentType: string;
}

const MAX_REDIRECTS = 5;

/** A GET, or a POST, that follows redirects under the same rules. Every failure is a `ToolError`. */
export async function request(
  address: string,
  rules: RequestRules,
  signal: AbortSignal,
  post?: Post,
): Promise<Page> {
  const tooLarge = (): Error => new Error(`the response is larger than the limit of ${rules.maxBytes} bytes`);
  const deadline = AbortSignal.timeout(Math.ceil(rules.timeoutMs));
  const stopped = AbortSignal.any([signal, deadline]);
  try {
    signal.throwIfAborted();
    let url = new URL(address);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await send(url, rules.permits, stopped, post);
      const { statusCode = 0, headers } = response;
      if (![301, 302, 303, 307, 308].includes(statusCode) || !headers.location) {
        const body = await readLimited(response, rules.maxBytes, tooLarge);
        if (statusCode < 300) return { url, body, contentType: headers["content-type"] ?? "" };
        throw new Error(`the server answered ${statusCode}. ${body.toString("utf8", 0, 500)}`);
      }
      response.destroy();
      url = new URL(headers.location, url);
      if (statusCode < 307) post = undefined;
    }
    throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
  } catch (error) {
    signal.throwIfAborted();
    const problem = deadline.aborted ? `it took longer than ${rules.timeoutMs} ms` : messageOf(error);
    throw new ToolError(`Cannot fetch ${address}: ${problem || (error as { code?: string }).code}`);
  }
}

function send(url: URL, permits: AddressRule, signal: AbortSignal, post?: Post): Promise<IncomingMessage> {
  if (!/^https?:$/.test(url.protocol)) throw new Error("only http: and https: addresses are allowed");
  const { isIP } = require("node:net") as typeof import("node:net");
  const dns = require("node:dns") as typeof import("node:dns");
  const client = (
    url.protocol === "https:" ? require("node:https") : require("node:http")
  ) as typeof import("node:http");
  const refusal = (): Error =>
    new Error(`${url.host} is a loopback, private or link-local address, which is not allowed`);

  // Node skips the look-up for a literal address.
  if (isIP(hostOf(url)) && !permits(url, hostOf(url))) throw refusal();
  // The socket connects to the very addresses that were checked, so a name cannot change in between.
  const lookup: LookupFunction = (host, options, done) =>
    dns.lookup(host, { ...options, all: true }, (error, found: LookupAddress[]) => {
      const allowed = error ? [] : found.filter(({ address }) => permits(url, address));
      if (!allowed[0]) done(error ?? refusal(), "");
      else if (options.all) done(null, allowed);
      else done(null, allowed[0].address, allowed[0].family);
    });

  const headers = {
    "user-agent": "llmethod",
    "accept-encoding": "identity",
    ...(post && { "content-type": post.contentType }),
  };
  return new Promise((resolve, reject) => {
    // No shared agent: it could hand over a socket that other rules had opened.
    const options = { method: post ? "POST" : "GET", headers, lookup, signal, agent: false };
    client
      .request(url, options, resolve)
      .on("error", reject)
      // After a status of 101, this is all that Node reports.
      .on("close", () => reject(new Error("the server closed the connection without a response")))
      .end(post?.content);
  });
}
