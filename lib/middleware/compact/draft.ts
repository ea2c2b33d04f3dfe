import type { LlmethodError } from "../../errors";
import { memo } from "../../memo";
import type { Reply } from "../../models/model";
import type { Request } from "../../run/middleware";
import type { State } from "../../run/state";
import { freeName } from "../../tool/toolset";
import { sum, tokensOfMessage, tokensOfText, tokensOfTool } from "../size";
import { toolsToSend } from "../tool-search";
import { MAX_TOOLS } from "../tool-search/limits";
import { budgetOf, type Budget, type CompactRun } from "./budget";
import { COMPACT_MEMORY, marksOf, type Marks } from "./marks";
import { DEFAULT_MAX_RESULT_CHARS } from "./options";
import { recallToolOf } from "./recall";
import { View } from "./view";

export type Next = (request: Request) => Promise<Reply>;

/** What a run keeps between requests and need not save. */
interface Scratch {
  view?: View;
  system?: { text: string; tokens: number };
  tools?: { given: Request["tools"]; withRecall: Request["tools"] };
}

const scratchOf = memo((_state: State): Scratch => ({}));
const tokensOfTools = memo((tools: Request["tools"]) => sum(tools, tokensOfTool));
const tokensOfSchema = memo((schema: object) => tokensOfText(JSON.stringify(schema)));

/** One step's request, as the marks make it. Sizes are in estimated tokens. */
export class Draft {
  readonly marks: Marks;
  view!: View;
  request!: Request;
  tokens!: number;
  readonly #scratch: Scratch;
  /** The size of the newest request that was sent. */
  #sent: number;

  constructor(
    readonly whole: Request,
    private readonly next: Next,
    readonly run: CompactRun,
  ) {
    const { liveState: state, options } = run;
    this.marks = marksOf(state) ?? (options.compact === false ? {} : (state.memory[COMPACT_MEMORY] = {}));
    this.#scratch = scratchOf(state);
    this.#refresh();
    this.#sent = this.tokens;
  }

  get budget(): Budget {
    return budgetOf(this.run, this.whole.maxTokens);
  }

  /** The provider's count of tokens, divided by our estimate. */
  get scale(): number {
    return this.marks.scale ?? 1;
  }

  /**
   * Any change comes before the thinking data of the messages so far, and so makes its signatures invalid. Positions
   * are whole or half numbers, so a quarter more lies between the last message and any that follows.
   */
  change(marks: Marks): void {
    Object.assign(this.marks, marks, { changed: this.view.lastPosition + 0.25 });
    this.#scratch.view = undefined;
    this.#refresh();
  }

  offerRecall(): void {
    const { recall } = this.marks;
    const { conversation, liveState } = this.run;
    // `offered` also has the tools that the user's middleware added to the last request.
    const others = (liveState.offered ?? []).filter((name) => name !== recall);
    const name = freeName(recall ?? "recall", [...conversation.tools.names, ...others]);
    // With `toolSearch: false`, nothing can make room in a full list.
    const fits = this.whole.tools.length !== MAX_TOOLS || this.run.options.toolSearch !== false;
    if (name !== recall && fits) this.change({ recall: name });
  }

  /** Sends the request, and learns from its usage how the provider counts. */
  async send(): Promise<Reply> {
    const { request, tokens } = this;
    this.#sent = tokens;
    const reply = await this.next(request);
    const scale = reply?.usage?.inputTokens / tokens;
    // A hosted search adds pages that we never saw, and a scripted model may report anything.
    const credible = scale >= 0.5 && scale <= 5;
    if (credible && Math.abs(scale / this.scale - 1) > 0.02 && !request.tools.some(({ hosted }) => hosted))
      this.marks.scale = Number(scale.toFixed(2));
    return reply;
  }

  /** Sends a request without tools that is not the step's own. */
  sendOther(request: Request): Promise<Reply> {
    this.#sent = tokensOfText(request.system) + sum(request.messages, tokensOfMessage);
    return this.next(request);
  }

  /** Whatever the provider has said, the request that it refused counts as a full window from now on. */
  learnFrom({ window }: LlmethodError): void {
    const refused = this.#sent * this.scale;
    this.marks.window = { model: this.run.model.id, tokens: window ?? Math.floor(refused) };
    if (window !== undefined && refused < window) this.marks.scale = window / this.#sent;
  }

  #refresh(): void {
    const { whole, run, marks } = this;
    const { compact, maxToolResultChars = DEFAULT_MAX_RESULT_CHARS } = run.options;
    const scratch = this.#scratch;
    if (!scratch.view?.isPrefixOf(whole.messages))
      scratch.view = new View(run.liveState, marks, maxToolResultChars);
    const view = (this.view = scratch.view);
    const isNew = view.entries.length === 0;
    view.extend(whole);

    const request = { ...whole, messages: view.messages.slice(), stablePrefix: view.stablePrefix };
    // A repair that enforces the result's schema must have no tools.
    if (marks.recall && !(run.liveState.enforce && whole.tools.length === 0))
      request.tools = this.#withRecall();
    this.request = request;
    this.tokens = this.#tokensBesideMessages() + view.tokens.all;
    if (compact !== false && (marks.recall ? isNew : view.hasCut)) this.offerRecall();
  }

  /** The same list each time, so that its serialised form is reused. */
  #withRecall(): Request["tools"] {
    const { tools: given } = this.whole;
    const { definition } = recallToolOf(this.run);
    const scratch = this.#scratch;
    if (scratch.tools?.given !== given || scratch.tools.withRecall.at(-1) !== definition)
      scratch.tools = { given, withRecall: [...given, definition] };
    return scratch.tools.withRecall;
  }

  #tokensBesideMessages(): number {
    const { system, result } = this.request;
    const scratch = this.#scratch;
    if (scratch.system?.text !== system) scratch.system = { text: system, tokens: tokensOfText(system) };
    const tools = tokensOfTools(toolsToSend(this.request, this.run));
    return scratch.system.tokens + tools + (result ? tokensOfSchema(result) : 0);
  }
}
