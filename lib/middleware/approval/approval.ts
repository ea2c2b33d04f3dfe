import { accepted } from "../../accepted";
import { LlmethodError, PausedError, ToolError } from "../../errors";
import { digest } from "../../hash";
import { Lock } from "../../lock";
import type { CheckedCall } from "../../tool/call";
import type { Middleware, OpenCall, ToolCall } from "../../run/middleware";
import type { ConfirmRequest, Decision } from "../../people";
import { asJson, canonical } from "../../schema/json";
import { stringifyInOrder } from "../../schema/key-order";
import type { JsonObject } from "../../schema/types";
import { ASKED_IN_VERSION_1 } from "../../store/saved-runs";
import type { Tool } from "../../tool/tool";
import { MAY_HAVE_RUN } from "../chat/stored";
import { replays } from "../tool-output";
import {
  awaitHuman,
  encodeAnswer,
  type ApprovalOptions,
  type ApprovalRun,
  type ConfirmAnswer,
} from "./human";

/** What the outermost run remembers of approved calls, since a call's own record may not last as long. */
type UsedApprovals = {
  /** By call id, the round of asking that was used. A nested run that starts over makes the same ids again. */
  rounds: Record<string, number>;
  /** The digests of calls that may have had their effect without the model hearing of it. */
  failed: Record<string, true>;
  /** By call id, the digests of the calls of nested runs. If such a run fails, its parent may make them again. */
  nested?: Record<string, string>;
};

const MEMORY = "llmethod.approvals";
const usedIn = ({ root }: ApprovalRun): UsedApprovals | undefined =>
  root.liveState.memory[MEMORY] as UsedApprovals | undefined;
const remember = ({ root }: ApprovalRun): UsedApprovals =>
  (root.liveState.memory[MEMORY] ??= { rounds: {}, failed: {} }) as UsedApprovals;

/** A hook may call `next` twice at once, and the two must not share an approval. */
const turns = new WeakMap<OpenCall, Lock>();

/** Asks a person before a tool marked `confirm` runs. One approval covers one execution, of what the person saw. */
export const approval: Middleware<ApprovalOptions> = {
  run(args, next, run) {
    if (!run.parent) return next(args);
    return next(args).catch((error: unknown) => {
      const used = error instanceof PausedError ? undefined : usedIn(run);
      for (const [id, asked] of Object.entries(used?.nested ?? {}))
        if (id.startsWith(run.id)) used!.failed[asked] = true;
      throw error;
    });
  },

  async tool(call, next, run) {
    const open = run.call(call.id);
    const { record } = open;
    const checked = await open.check(call);
    const { tool, values } = checked;
    const { confirm } = tool.parts;
    if (!record.needsApproval) {
      const needed =
        typeof confirm === "function" ? await open.callback((context) => confirm(values, context)) : confirm;
      if (!needed) return next(call);
      record.needsApproval = true;
    }
    if (!turns.has(open)) turns.set(open, new Lock());
    return turns.get(open)!.hold(() => runIfApproved(call, checked, next, run));
  },
};

async function runIfApproved(
  call: ToolCall,
  checked: CheckedCall,
  next: (call: ToolCall) => Promise<unknown>,
  run: ApprovalRun,
): Promise<unknown> {
  const open = run.call(call.id);
  const { record } = open;
  const { tool, args } = checked;
  const { accept, message, args: edited, result } = await decisionOn(call, checked, open, run);
  if (result) {
    accepted(tool.fullResult.restore(result), `the stored result of "${tool.name}"`);
    return (open.result = result).json;
  }
  if (!accept)
    throw new ToolError(`The user denied this call, so it did not run.${message ? ` ${message}` : ""}`);
  const approved = edited === undefined ? call : { ...call, args: edited as JsonObject };
  const after = stringifyInOrder((await open.check(approved)).args);
  if (after !== stringifyInOrder(args)) open.note = `The user changed the arguments to ${after}.`;
  // This throws if the call is no longer wanted, so that the approval is not recorded as used.
  await open.race(undefined);
  record.begun = true;
  if (run.parent) {
    remember(run).rounds[call.id] = record.round ?? 0;
    (remember(run).nested ??= {})[call.id] = record.asked!;
  }
  await run.save();
  try {
    return await next(approved);
  } catch (error) {
    if (!(error instanceof ToolError) && !open.pending) remember(run).failed[record.asked!] = true;
    throw error;
  }
}

/** The decision that stands for this call, or a new one if that was used up or was about other arguments. */
async function decisionOn(
  call: ToolCall,
  { tool, args }: CheckedCall,
  open: OpenCall,
  run: ApprovalRun,
): Promise<Decision> {
  const { record } = open;
  const asked = digest(canonical([tool.name, args]));
  const idOf = (): string => (record.round ? `${call.id}-again-${record.round}` : call.id);
  const used = usedIn(run);
  // Version 1 filled in a package's defaults, which are now only described. The person may have seen other arguments.
  if (
    record.asked === ASKED_IN_VERSION_1 &&
    !/(?:"|\\n)Default: /.test(JSON.stringify(tool.definition.parameters))
  )
    record.asked = asked;
  if (record.asked === undefined && used?.rounds[call.id] !== undefined)
    Object.assign(record, { round: used.rounds[call.id], begun: true });
  // A sub-agent that has paused carries on from its state, so that is still the same execution.
  const usedUp = record.begun && !record.child && !(replays(open) && record.asked === asked);
  const denied = record.decision?.accept === false || run.shared.answers[idOf()] === false;
  if (usedUp || (record.asked !== undefined && record.asked !== asked && !denied)) {
    if (usedUp) record.mayHaveRun = true;
    record.round = (record.round ?? 0) + 1;
    delete record.begun;
    delete record.decision;
  }
  record.asked = asked;
  if (!record.decision) {
    if (used?.failed[asked]) record.mayHaveRun = true;
    const request: ConfirmRequest = {
      id: idOf(),
      name: tool.name,
      args,
      detail: tool.parts.detail,
      mayHaveRun: record.mayHaveRun,
    };
    const answer = await awaitHuman(run, { type: "confirm", ...request }, open);
    record.decision = await checkedDecision(tool, answer as ConfirmAnswer | undefined);
  }
  const { decision } = record;
  if (decision.accept || decision.result || !record.mayHaveRun) return decision;
  throw new ToolError(`${MAY_HAVE_RUN} The user chose not to run it again. ${decision.message ?? ""}`.trim());
}

async function checkedDecision(tool: Tool, answer: ConfirmAnswer | undefined): Promise<Decision> {
  if (typeof answer === "boolean") return { accept: answer };
  if (typeof answer?.accept !== "boolean") {
    throw new LlmethodError(
      "setup",
      `the answer to confirming "${tool.name}" must be true, false or { accept, message?, args?, result? }.`,
    );
  }
  const decision: Decision = { accept: answer.accept };
  if (answer.message) decision.message = String(answer.message);
  if (answer.result !== undefined) {
    decision.result = accepted(
      await encodeAnswer(tool.fullResult, answer.result),
      `the result given for "${tool.name}"`,
    );
  } else if (answer.accept && answer.args !== undefined) {
    decision.args = asJson(answer.args);
    accepted(await tool.parts.arguments.decode(decision.args), `the edited arguments of "${tool.name}"`);
  }
  return decision;
}
