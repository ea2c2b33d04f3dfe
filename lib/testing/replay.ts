import { refuse } from "../errors";
import { resolveModel } from "../models";
import type { Model, ModelRequest, Reply } from "../models/model";
import { copyJson } from "../schema/json";
import { checkSettings } from "../settings";
import { difference, keyOf } from "./match";
import { readRecording, recorder, storedRequest } from "./recording";
import { scripted } from "./scripted";

export interface ReplayOptions {
  /** The real model, which is asked only while recording. By default, the one that the environment names. */
  model?: Model | string;
  /** Record afresh, or never. By default: if `LLMETHOD_RECORD=1`, or if the file is absent and `CI` is not set. */
  record?: boolean;
}

export interface ReplayModel extends Model {
  readonly recording: boolean;
  /** The id of the real model whose replies are played. */
  readonly recordedModel: string;
}

const RECORD = "run once with LLMETHOD_RECORD=1";

/** A model that records a real one into `file` once, and from then on plays it back, in any order. */
export function replay(file: string, options: ReplayOptions = {}): ReplayModel {
  checkSettings("replay", options, ["model", "record"]);
  const { existsSync } = require("node:fs") as typeof import("node:fs");
  const { basename } = require("node:path") as typeof import("node:path");
  const absent = !existsSync(file);
  const recording = options.record ?? (process.env.LLMETHOD_RECORD === "1" || (absent && !process.env.CI));
  if (absent && !recording)
    refuse("replay", `there is no recording at ${file}. To make it, ${RECORD}, and commit the file.`);
  // Not `configure`'s model, which may well be this one.
  const source = recording ? recordInto(file, resolveModel([{ model: options.model }])) : playFrom(file);
  const model = { id: `replay:${basename(file)}`, recording, recordedModel: source.id, reply: source.reply };
  return model;
}

function recordInto(file: string, real: Model): Model {
  const save = recorder(file, real.id);
  /** Settles once the requests so far that have this key are saved. */
  const underWay = new Map<string, Promise<unknown>>();
  return {
    id: real.id,
    async reply(request) {
      // Identical requests are played in the order of asking, so they are saved in it too.
      const key = keyOf(storedRequest(request));
      const earlier = underWay.get(key);
      const saved = real.reply(request).then(async (reply) => {
        await earlier;
        save(request, reply);
        return reply;
      });
      underWay.set(
        key,
        Promise.allSettled([earlier, saved]).then(() => undefined),
      );
      return saved;
    },
  };
}

function playFrom(file: string): Model {
  const { model, exchanges } = readRecording(file);
  const known = new Map<string, { replies: Reply[]; asked: number }>();
  for (const { request, reply } of exchanges) {
    const key = keyOf(request);
    if (!known.has(key)) known.set(key, { replies: [], asked: 0 });
    known.get(key)!.replies.push(reply);
  }
  function mismatch(request: ModelRequest): never {
    const diff = difference(
      exchanges.map((exchange) => exchange.request),
      storedRequest(request),
    );
    refuse(
      "replay",
      diff === undefined
        ? `${file} ends before this conversation does, as when a run fails while it is being recorded. To record all of it, ${RECORD}.`
        : `${file} does not have this request. If the change is meant, ${RECORD}.\n- the closest recorded request\n+ this one\n${diff}`,
    );
  }
  return {
    id: model,
    async reply(request) {
      const entry = known.get(keyOf(storedRequest(request))) ?? mismatch(request);
      // A request that was recorded several times gets each of its replies in turn.
      const reply = entry.replies[entry.asked++ % entry.replies.length]!;
      // For its deltas.
      await scripted([{ text: reply.message.content, thought: reply.thought }]).reply(request);
      return { model, ...copyJson(reply) };
    },
  };
}
