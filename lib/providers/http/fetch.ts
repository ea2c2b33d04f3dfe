import { Failure } from "./api";
import { dispatch, dispatcherOfFetch } from "./dispatch";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

const MAX_REDIRECTS = 20;
const MAX_RETRY_WAIT_MS = 60_000;
/** Any other header may be a credential, so only these follow a redirect to another origin. */
const PUBLIC_HEADERS = ["accept", "content-type", "user-agent", "anthropic-version"];

/** The `fetch` that we give an SDK. It looks up the global one at each request, so a late patch applies. */
export function transport(own: Fetch | undefined): Fetch {
  return async (url, init) => {
    for (let redirects = 0; ; redirects++) {
      const dispatcher = !own && init.method === "POST" && dispatcherOfFetch();
      const response = await (dispatcher
        ? dispatch(dispatcher, url, init)
        : (own ?? fetch)(url, { ...init, redirect: "manual" }));
      if (response.ok) return response;
      const location = response.status < 400 ? response.headers.get("location") : null;
      const text = await response.text();
      // After 301, 302 or 303 a POST would become a GET, which no model server answers.
      const follow = response.status === 307 || response.status === 308 || init.method === "GET";
      if (!location) return asError(response, text);
      const next = new URL(location, url);
      if (!follow || redirects === MAX_REDIRECTS)
        return asError(response, `to ${next.origin}${next.pathname}`);
      if (next.origin !== new URL(url).origin) {
        const kept = [...new Headers(init.headers)].filter(([name]) => PUBLIC_HEADERS.includes(name));
        init = { ...init, headers: new Headers(kept) };
      }
      url = next.href;
    }
  };
}

/** An SDK drops an error body that is not in its vendor's layout, and would wait for hours if told to. */
function asError({ status, headers: received }: Response, text: string): Response {
  const headers = new Headers(received);
  const after = headers.get("retry-after") ?? "";
  const wait =
    Number(headers.get("retry-after-ms")) || Number(after) * 1000 || Date.parse(after) - Date.now();
  if (wait > MAX_RETRY_WAIT_MS) headers.set("x-should-retry", "false");
  let body: unknown = text;
  try {
    body = JSON.parse(text);
  } catch {
    // Plain text, or an HTML page.
  }
  const { message, details } = Failure.from(body);
  return new Response(JSON.stringify({ error: { message, code: details.code } }), { status, headers });
}
