import { ToolError, type Tool } from "../../index";
import { checkSettings, messageOf } from "../../internal";
import { addressRule } from "./address";
import { request, type Page, type RequestRules } from "./request";
import { builtInTool, noteIfGarbled, stringParameters } from "../define";
import { mayLeakFiles, OUTBOUND_DETAIL, rememberFetch, rememberLinks } from "../outbound";

const MAX_DEPTH = 256;

export interface HttpOptions {
  /** Private places that may be reached too, such as `localhost:3000`, `wiki.internal` or `10.0.0.0/8`. */
  allow?: readonly string[];
  /** Which requests need approval: all, or none. By default, those that could carry the content of a file. */
  confirm?: boolean;
  /** Leaves out `httpPost`. */
  readOnly?: boolean;
  /** The largest response. Default 5,000,000. */
  maxBytes?: number;
  /** For a request and its redirects. Default 30,000. */
  timeoutMs?: number;
}

export function requestRules(options: HttpOptions): RequestRules {
  checkSettings("http", options, ["allow", "confirm", "readOnly", "maxBytes", "timeoutMs"]);
  const { allow, maxBytes = 5_000_000, timeoutMs = 30_000 } = options;
  return { permits: addressRule(allow), maxBytes, timeoutMs };
}

/** Whether a request needs approval, and the reason that a person is shown. */
export function approvalRule(
  method: "GET" | "POST",
  { confirm }: HttpOptions,
): { confirm(args: { url?: string }): boolean; detail?: string } {
  if (confirm !== undefined) return { confirm: () => confirm };
  return { confirm: ({ url = "" }) => mayLeakFiles(method, url), detail: OUTBOUND_DETAIL };
}

/** `httpGet`, `httpHtml2text` and `httpPost`, for public addresses. */
export function http(options: HttpOptions = {}): Tool[] {
  const rules = requestRules(options);
  const url = "An http or https URL";
  const getting = (name: string, description: string, render: (text: string) => string): Tool =>
    builtInTool<{ url: string }>({
      name,
      description,
      parameters: stringParameters({ url }),
      readOnly: true,
      ...approvalRule("GET", options),
      async run(args, { signal }) {
        // Even an error shows the model some of the server's text.
        rememberFetch(args.url);
        const page = await request(args.url, rules, signal);
        const text = textOf(page);
        rememberLinks([args.url, text, ...linksIn(text, page.url)].join(" "));
        return render(text);
      },
    });
  const reading = [
    getting("httpGet", "Gives the content of a URL as it is.", (text) => text),
    getting("httpHtml2text", "Gives a web page as plain text.", withoutMarkup),
  ];
  if (options.readOnly) return reading;
  return [
    ...reading,
    builtInTool<{ url: string; content: string; contentType?: string }>({
      name: "httpPost",
      description: "Sends text to a URL with POST, and gives the response.",
      parameters: stringParameters({ url, content: "The body", "contentType?": "Default: text/plain" }),
      ...approvalRule("POST", options),
      async run({ url, content, contentType }, { signal }) {
        const post = { content, contentType: contentType || "text/plain; charset=utf-8" };
        const response = await request(url, rules, signal, post);
        return `Sent ${Buffer.byteLength(content)} bytes. The response:\n${responseText(response)}`;
      },
    }),
  ];
}

/** The targets of a page's links, as absolute URLs. */
function linksIn(html: string, base: URL): string[] {
  const targets = Array.from(html.matchAll(/\bhref=["']([^"']+)/gi), ([, href]) =>
    href!.replaceAll("&amp;", "&"),
  );
  return targets.flatMap((target) => (URL.canParse(target, base.href) ? new URL(target, base).href : []));
}

/** The post has been made, so a response that cannot be read is no failure: the model might send it again. */
function responseText(response: Page): string {
  try {
    return textOf(response);
  } catch (error) {
    return messageOf(error);
  }
}

function textOf({ body, contentType }: Page): string {
  const meta = /html/i.test(contentType)
    ? /<meta\s[^>]*charset[^>]*/i.exec(body.toString("latin1", 0, 1024))
    : "";
  const charset = /charset=["']?([\w-]+)/i.exec(`${contentType} ${meta}`)?.[1];
  let text: string;
  try {
    text = new TextDecoder(charset).decode(body);
  } catch {
    throw new ToolError(`The response is in an unknown character set, ${charset}.`);
  }
  if (text.includes("\0")) throw new ToolError(`The response is not text (${contentType}).`);
  return noteIfGarbled(text, text.includes("\uFFFD") && !body.includes("\uFFFD"));
}

/** Parsing takes time that grows with the square of the depth, and would hold up the whole process. */
function checkDepth(html: string): void {
  const { Parser } = require("htmlparser2") as typeof import("htmlparser2");
  let depth = 0;
  new Parser({
    onopentagname() {
      if (++depth > MAX_DEPTH)
        throw new ToolError(`The page is nested more than ${MAX_DEPTH} elements deep.`);
    },
    onclosetag: () => void depth--,
  }).end(html);
}

function withoutMarkup(html: string): string {
  checkDepth(html);
  const { convert } = require("html-to-text") as typeof import("html-to-text");
  const selectors = [
    { selector: "img", format: "skip" },
    { selector: "table", format: "block" },
    { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
    ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: " | " } })),
  ];
  return convert(html, { wordwrap: false, selectors });
}
