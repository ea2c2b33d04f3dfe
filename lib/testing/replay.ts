import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { Model, ModelRequest } from "../index";
import { checkSettings, refuse, resolveModel } from "../internal";
import { readRecording } from "./recording/file";
import { Player } from "./recording/player";
import { Recorder } from "./recording/recorder";
import { formsOf, keyOf } from "./recording/stored";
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
  const absent = !existsSync(file);
  const recording = options.record ?? (process.env.LLMETHOD_RECORD === "1" || (absent && !process.env.CI));
  if (absent && !recording)
    refuse("replay", `there is no recording at ${file}. To make it, ${RECORD}, and commit the file.`);
  // Not `configure`'s model, which may well be this one.
  const source = recording ? recordInto(file, resolveModel([{ model: options.model }])) : playFrom(file);
  return { id: `replay:${basename(file)}`, recording, recordedModel: source.id, reply: source.reply };
}

function recordInto(file: string, real: Model): Model {
  const recorder = Recorder.of(file);
  /** Settles once the requests so far that end with this message are saved. */
  const underWay = new Map<string, Promise<unknown>>();
  return {
    id: real.id,
    async reply(request) {
      // Identical requests are played in the order of asking, so they are saved in it too.
      const key = request.messages
        .slice(-1)
        .map((last) => keyOf(formsOf(last, request.secrets).sent))
        .join();
      const earlier = underWay.get(key);
      // A test's `apiKey` is a stand-in, so the real model uses its own.
      const saved = real.reply({ ...request, checkKey: undefined }).then(async (reply) => {
        await earlier;
        recorder.save(request, reply, real.id);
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
  const recording = readRecording(file);
  const player = new Player(recording);
  function mismatch(request: ModelRequest): never {
    const diff = player.difference(request);
    refuse(
      "replay",
      diff === undefined
        ? `${file} ends before this conversation does, as when a run fails while it is being recorded. To record all of it, ${RECORD}.`
        : `${file} does not have this request. If the change is meant, ${RECORD}.\n- the closest recorded request\n+ this one\n${diff}`,
    );
  }
  return {
    id: recording.model,
    async reply(request) {
      const reply = player.reply(request) ?? mismatch(request);
      // For its deltas.
      await scripted([{ text: reply.message.content, thought: reply.thought }]).reply(request);
      return { model: recording.model, ...reply };
    },
  };
}
