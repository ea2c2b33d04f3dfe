import type { AdmissionOptions } from "../middleware/admission";
import type { ApprovalOptions } from "../middleware/approval/human";
import type { CacheOptionsOfRun } from "../middleware/cache/cache";
import type { ChatOption } from "../middleware/chat/turns";
import type { CompactOptions } from "../middleware/compact/options";
import type { CostOptions } from "../middleware/cost";
import type { LimitOptions } from "../middleware/limits";
import type { StoreOption } from "../middleware/persistence";
import type { ToolSearchOption } from "../middleware/tool-search";
import type { ModelChoice } from "../models";
import type { Message, Model, Usage, UserMessage } from "../models/model";
import type { Listener } from "../events";
import type { Verdict } from "../run/answer";
import type { Middleware, RunOptions } from "../run/middleware";
import type { ResultCodec } from "../schema/codec/codec";
import type { UserSchema } from "../schema/types";

/** Chooses the messages that precede one call. A `FewShot` is one. */
export interface ContextSource {
  select(call: ContextQuery): readonly Message[] | Promise<readonly Message[]>;
}

export interface ContextQuery {
  /** The method's own name, such as `refund`. */
  name: string;
  args: unknown[];
  input: UserMessage;
  /** How this call's result goes on the wire, which `returns` may change. */
  result: ResultCodec;
  tenant?: Tenant;
}

/** The call on whose behalf texts are embedded. */
export interface Tenant {
  /** The call's model, if its caller brought the key. */
  model: Model | undefined;
  /** Adds to the call's usage. */
  spend(usage: Usage): void;
}

/** The name of one of the instance's own `@tool` methods, a decorated object, a `defineTool` result, or a list of these. */
export type ToolSource = string | object;

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- one set of options serves methods of any signature
export type Check = (value: any, ...args: any[]) => Verdict | Promise<Verdict>;

export interface Options
  extends
    ModelChoice,
    RunOptions,
    AdmissionOptions,
    ApprovalOptions,
    CacheOptionsOfRun,
    ChatOption,
    CompactOptions,
    CostOptions,
    LimitOptions,
    ToolSearchOption,
    StoreOption {
  /** Middleware, the first outermost. The lists of `configure`, the decorator and views are joined. */
  use?: readonly Middleware[];
  /** Instructions that are added to the doc comments, and to the `system` of weaker layers. */
  system?: string;
  /** Replaces the method's doc comment. */
  instructions?: string;
  /** Examples or other messages that precede the call. */
  context?: readonly Message[] | ContextSource;
  /** Replaces the instance's own tools. */
  tools?: Iterable<ToolSource> & object;
  /** A schema known only at run time, which narrows the declared result type. */
  returns?: UserSchema;
  /** Judges a result that fits its type. The checks of weaker layers apply too. */
  check?: Check;
  /** Names a string parameter of a method that returns a list. A text too long for the model is read in parts. */
  split?: string;
  /** Lets the model say that it cannot do the job, which rejects with `declined`. */
  canDecline?: boolean;
  /** The listeners of weaker layers hear the events too. */
  onEvent?: Listener | readonly Listener[];
  /** Prints a tree of the run on stderr. `LLMETHOD_DEBUG=1` does the same. */
  debug?: boolean;
  /** The call is a run of its own, even if it is made inside a tool. It takes no option from that tool's run. */
  detached?: boolean;
  /** Variables for commands. In `configure` they replace the process's; elsewhere they are added. */
  env?: Record<string, string | undefined>;
}

/** Several layers of options as one. Those that add up have become lists. */
export interface Merged extends Omit<Options, "system" | "check" | "onEvent"> {
  system?: readonly string[];
  check?: readonly Check[];
  onEvent?: readonly Listener[];
}

export type Layer = Options | Merged;
