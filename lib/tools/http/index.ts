import { defineTool, ToolError, type Tool } from "../../index";
import { checkSettings, messageOf } from "../../internal";
import { addressRule } from "./address";
import { request, type Page, type RequestRules } from "./request";
import { stringParameters } from "../parameters";
import { noteIfGarbled, returningText } from "../text-result";

const MAX_DEPTH = 256;

export interface HttpOptions {
  /** Private places that may be reached too, such as `localhost:3000`, `wiki.internal` or `10.0.0.0/8`. */
  allow?: readonly string[];
  /** Leaves out `httpPost`. */
  readOnly?: boolean;
  /** The largest response. Default 5,000,000. */
  maxBytes?: number;
  /** For a request and its redirects. Default 30,000. */
  timeoutMs?: number;
}

export function requestRules(options: HttpOptions): RequestRules {
  checkSettings("http", options, ["allow", "readOnly", "maxBytes", "timeoutMs"]);
  const { allow, maxBytes = 5_000_000, timeoutMs = 30_000 } = options;
  return { permits: addressRule(allow), maxBytes, timeoutMs };
}

/** `httpGet`, `httpHtml2text` and `httpPost`, for public addresses. */
export function http(options: HttpOptions = {}): Tool[] {
  const rules = requestRules(options);
  const url = "An http or https URL";
  const getting = (name: string, description: string, render: (text: string) => string): Tool =>
    defineTool<{ url: string }>({
      name,
      description,
      parameters: stringParameters({ url }),
      readOnly: true,
      run: async (args, { signal }) => render(textOf(await request(args.url, rules, signal))),
    });
  const reading = [
    getting("httpGet", "Gives the content of a URL as it is.", (text) => text),
    getting("httpHtml2text", "Gives a web page as plain text.", withoutMarkup),
  ];
  if (options.readOnly) return returningText(reading);
  return returningText([
    ...reading,
    defineTool<{ url: string; content: string; contentType?: string }>({
      name: "httpPost",
      description: "Sends text to a URL with POST, and gives the response.",
      parameters: stringParameters({ url, content: "The body", "contentType?": "Default: text/plain" }),
      async run({ url, content, contentType }, { signal }) {
        const post = { content, contentType: contentType || "text/plain; charset=utf-8" };
        const response = await request(url, rules, signal, post);
        return `Sent ${Buffer.byteLength(content)} bytes. The response:\n${responseText(response)}`;
      },
    }),
  ]);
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
