import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { sendJson } from "../../support/servers";
import type { Turn, Wire } from "../../support/servers/wire";
import type { Face, Seen } from "./faces";

export interface Received extends Seen {
  url: string;
  headers: IncomingHttpHeaders;
  body: Wire;
  streaming: boolean;
  /** The stream that the server would send for a turn. */
  frames(turn: Turn): (string | Uint8Array)[];
}

/** Text, a turn, or a function that gives one or answers by hand. */
export type Step = string | Turn | ((request: Received, response: ServerResponse) => Turn | string | void);

/** Leaves the response open. */
export function sendFrames(response: ServerResponse, frames: (string | Uint8Array)[]): ServerResponse {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  for (const frame of frames) response.write(frame);
  return response;
}

/** A loopback server for one provider's own API, for the tests of one `describe`. */
export function useNativeServer(face: Face) {
  let steps: Step[] = [];
  let serial = 0;
  const server = {
    origin: "",
    /** The requests that passed the API's rules. */
    requests: [] as Received[],
    /** Sets the answers to the next requests, and forgets the earlier ones. The last answer repeats. */
    play(...next: Step[]) {
      steps = next;
      server.requests = [];
    },
    fails:
      (status: number, message: string, headers = {}): Step =>
      (_, response) =>
        sendJson(response, status, face.error(message, status), headers),
  };
  const http = createServer(async (incoming, response) => {
    const { url = "", headers } = incoming;
    const body = JSON.parse(Buffer.concat(await incoming.toArray()).toString());
    const streaming = body.stream === true || /stream/i.test(url);
    const respond = (turn: Turn) => face.respond(turn, body, ++serial);
    try {
      const frames = (turn: Turn) => face.frames(respond(turn));
      const request = { ...face.inspect(body), url, headers, body, streaming, frames };
      const step = steps[Math.min(server.requests.push(request), steps.length) - 1];
      const said = typeof step === "function" ? step(request, response) : step;
      if (said === undefined) return;
      const turn = typeof said === "string" ? { text: said } : said;
      if (streaming) sendFrames(response, frames(turn)).end();
      else sendJson(response, 200, respond(turn));
    } catch (error) {
      // Not a 400, which the adapter might get past by sending less.
      sendJson(response, 418, face.error(String(error), 418));
    }
  });
  beforeAll(async () => {
    await once(http.listen(0, "127.0.0.1"), "listening");
    server.origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  });
  afterAll(() => http.close().closeAllConnections());
  return server;
}
