import { dispatch, dispatcherOfFetch } from "./dispatch";
import { asText } from "./serialise";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

const MAX_REDIRECTS = 20;
/** Any other header may be a credential, so only these follow a redirect to another origin. */
const PUBLIC_HEADERS = ["accept", "content-type", "user-agent", "anthropic-version"];

/** The `fetch` that we give an SDK. It looks up the global one at each request, so a late patch applies. */
export function transport(own: Fetch | undefined): Fetch {
  return async (url, init) => {
    for (let redirects = 0; ; redirects++) {
      // An upload's form needs `fetch` to encode it.
      const isPlain = typeof init.body === "string" || ArrayBuffer.isView(init.body);
      const dispatcher = !own && init.method === "POST" && isPlain && dispatcherOfFetch();
      const response = await (dispatcher
        ? dispatch(dispatcher, url, init)
        : (own ?? fetch)(url, forFetch(init)));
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

/** A user's `fetch` may change the headers, which other requests share. The body is bytes only if `fetch` has just been replaced. */
function forFetch(init: RequestInit): RequestInit {
  const body = ArrayBuffer.isView(init.body) ? asText(init.body as Uint8Array) : init.body;
  return { ...init, body, headers: new Headers(init.headers), redirect: "manual" };
}

/** An SDK drops an error body that is not in its vendor's layout, so any body is put under `error`. */
function asError({ status, headers }: Response, text: string): Response {
  let error: unknown = text;
  try {
    const body = JSON.parse(text);
    error = typeof body.error === "object" && body.error ? body.error : body;
  } catch {
    // Plain text, or an HTML page.
  }
  return new Response(JSON.stringify({ error }), { status, headers: new Headers(headers) });
}
