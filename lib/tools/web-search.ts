import { defineTool } from "../index";
import { checkCounts, checkSettings, refuse, Tool } from "../internal";

export interface WebSearchOptions {
  /** Search only these domains and their subdomains, such as `example.com`. */
  allowedDomains?: readonly string[];
  /** The most searches in one request. By default the vendor decides. */
  maxUses?: number;
}

/** The vendor's own web search, which runs on its servers. `run.sources` lists the pages that the model cites. */
export function webSearch(options: WebSearchOptions = {}): Tool {
  checkSettings("webSearch", options, ["allowedDomains", "maxUses"]);
  const { allowedDomains, maxUses } = options;
  if (maxUses !== undefined) checkCounts("webSearch", { maxUses });
  // A vendor may read an empty list as no limit.
  if (allowedDomains !== undefined && !isDomainList(allowedDomains))
    refuse("webSearch", '"allowedDomains" must list at least one domain, such as "example.com".');
  const { parts } = defineTool({
    name: "web_search",
    description: "Search the web.",
    readOnly: true,
    run: () =>
      refuse("webSearch", "this model has no hosted search. Use OpenAI's Responses API or Anthropic."),
  });
  return new Tool({
    ...parts,
    hosted: { type: "web_search", allowedDomains: allowedDomains?.slice(), maxUses },
  });
}

function isDomainList(value: unknown): boolean {
  const isDomain = (item: unknown): boolean => typeof item === "string" && /^[^\s:]+$/.test(item);
  return Array.isArray(value) && value.length > 0 && value.every(isDomain);
}
