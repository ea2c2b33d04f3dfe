import type { ErrorCode } from "./errors";
import type { AssistantMessage, Message, Reply, Source, ToolDefinition, Usage } from "./models/model";
import type { Issue, Json, Schema } from "./schema/types";
import type { ConfirmRequest, Question } from "./people";

/** What an event says, without the fields that every event has. */
export type EventBody =
  | { type: "runStart"; args: Json; resumed: boolean }
  | {
      type: "modelStart";
      model: string;
      step: number;
      endpoint?: string;
      maxTokens?: number;
      temperature?: number;
      /** The reply was asked for as a stream. */
      stream?: true;
      /** Set if middleware made this request for itself, such as `summary`. All of it is then shown. */
      purpose?: string;
      /** Set if middleware changed earlier messages: how many of the last request's still stand before these. */
      kept?: number;
      /** Only what this run's earlier `modelStart` events have not shown; likewise the next three. */
      messages: Message[];
      system?: string;
      tools?: readonly ToolDefinition[];
      result?: Schema;
    }
  | { type: "text"; text: string }
  | { type: "thought"; text: string }
  | {
      type: "modelEnd";
      model: string;
      step: number;
      durationMs: number;
      usage: Usage;
      finish: Reply["finish"] | "error";
      response?: Reply["response"];
      /** Absent if the request failed. */
      message?: AssistantMessage;
    }
  /** `args` is the model's text if it did not fit the parameters; the tool then does not run. */
  | { type: "toolStart"; callId: string; name: string; args: Json }
  | {
      type: "toolEnd";
      callId: string;
      name: string;
      durationMs: number;
      /** What the model is told, or why the call ended the run. */
      result: string;
      isError: boolean;
      /** The call waits for a person, and goes on when the run is resumed. */
      paused?: true;
    }
  /** What a tool passed to `ToolContext.progress`. */
  | { type: "progress"; callId: string; name: string; data: Json }
  | ({ type: "source" } & Source)
  /** A message from `run.send` has joined the conversation. */
  | { type: "message"; text: string }
  /** Requests are shorter from here on. The sizes are estimates, and `text` is the summary if one was written. */
  | { type: "compact"; tokensBefore: number; tokensAfter: number; text?: string }
  /** The result of the tool `name` is to be the run's answer. */
  | { type: "handoff"; callId: string; name: string }
  /** Something went wrong, and the run goes on. */
  | { type: "warning"; message: string }
  /** `learn` has answered in the model's place, with no request. */
  | { type: "learned"; value: Json }
  | { type: "repair"; issues: Issue[] }
  | ({ type: "confirm"; callId: string } & ConfirmRequest)
  | ({ type: "prompt" } & Question)
  | {
      type: "runEnd";
      durationMs: number;
      /** Nested calls included. */
      usage: Usage;
      value?: Json;
      /** `handler` stands for an error thrown by the user's own code. */
      error?: { code: ErrorCode | "handler"; message: string };
    };

/** One thing that happened in a run, as plain JSON. */
export type RunEvent = EventBody & {
  runId: string;
  /** For a nested run: the run and the tool call that started it. */
  parentId?: string;
  parentCallId?: string;
  /** Such as `Shop.refund`. */
  method: string;
  /** Milliseconds since 1970. */
  time: number;
};

/** Called with one event at a time, and awaited. Throwing ends the run with that error. */
export interface Listener {
  (event: RunEvent): unknown;
  /** Set to false if each reply's text may come in one piece: this listener alone then causes no streaming. */
  live?: boolean;
}
