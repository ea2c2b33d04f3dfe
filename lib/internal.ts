// What the leaves, such as lib/mcp and lib/queue, need beyond the public API. Users cannot import it.
export { accepted } from "./accepted";
export { compiled } from "./decorators/compiled";
export {
  computed,
  isComputed,
  jobName,
  methodNameIn,
  resultOf,
  transformedAgain,
  valueCodecOf,
  type Invocation,
  type MethodJob,
} from "./decorators/method";
export { inputMessage } from "./decorators/prompt";
export { membersOf, type Declaration, type Member } from "./decorators/members";
export { resolveTools, toolsOf, wholeResult } from "./decorators/tools";
export { BATCH_SIZE } from "./embed/batches";
export { addUsage, checkVersion, messageOf, missingPeer, noUsage, refuse } from "./errors";
export { FEWSHOT_VERSION, type StoredExample } from "./fewshot/example";
export {
  checkArgumentCount,
  positional,
  type ArgsOf,
  type MethodName,
  type ValueOf,
} from "./fewshot/methods";
export { examplesIn, observed } from "./fewshot/record";
export { dot, unitEmbedder } from "./fewshot/similar";
export { digest, newId, sha256 } from "./hash";
export { KeyedLock, Lock } from "./lock";
export { rateLimitOf, type AdmissionOptions } from "./middleware/admission";
export { LoadEstimator } from "./middleware/admission/load";
export { ask, awaitHuman } from "./middleware/approval/human";
export { keysOfChat } from "./middleware/chat/chat";
export { EFFECTS_STAND, INTERRUPTED, MAY_HAVE_RUN } from "./middleware/chat/stored";
export { ownTurns } from "./middleware/chat/turns";
export { denied, firstMessage, keptResults } from "./middleware/chat/unfinished";
export { recallText } from "./middleware/compact/recall";
export { priceFor, type CostOptions } from "./middleware/cost";
export { whenAnswerPasses } from "./middleware/discard";
export { addSteps } from "./middleware/limits";
export { spend } from "./middleware/reporting";
export {
  HIDDEN,
  hide,
  hideIn,
  inJson,
  withPlainEscapes,
  rememberSecrets,
  Secrets,
  secretsIn,
  secretsOf,
  splitAtSecret,
} from "./middleware/secrets";
export { callsOf, parseExactObject, parseObject } from "./models/calls";
export { identityOf, objectId, withIdentity } from "./models/identity";
export { hasOwnKey, resolveModel } from "./models";
export { onSameServer, ownCredentials } from "./models/resolve";
export { memo, memoMessage } from "./memo";
export { costOf, scaled, costText } from "./models/prices";
export { charsOf } from "./models/size";
export { answerKey } from "./options/answer-key";
export { addLayer, configured } from "./options/configure";
export { contextFor } from "./options/context";
export type { Layer, Merged, ToolSource } from "./options/options";
export { adoptOptions, optionsOf, tenantOf } from "./options/resolve";
export { checkOptions, mergeOptions, namesModel, OPTIONS, storedValue } from "./options/table";
export { unwrap } from "./options/with-options";
export { printable, escapeInvisible } from "./printable";
export { hostedParts } from "./providers/http/hosted";
export { readLimited } from "./providers/http/read-limited";
export { repeatedMethod, type RepeatedMethod } from "./repeated-method";
export { resumeRun, revivers } from "./resume";
export { check, type Expected } from "./run/answer";
export { callTool } from "./run/calls";
export { aborted, LONGEST_TIMER_MS } from "./run/cancel";
export { ActiveRun, Pause } from "./run/context";
export { withRunId } from "./run/state";
export { followPointer } from "./schema/json-schema/references";
export type { StreamSink } from "./stream/sink";
export { keepInbox, runLoop } from "./run/loop";
export type { ArgumentsCodec, Codec, PartialReader, ReadOptions, ResultCodec } from "./schema/codec/codec";
export { forBrowser } from "./schema/codec/revive";
export { resolve, Shape, shapeOf } from "./schema/codec/shape";
export {
  formatIssues,
  resultCodec,
  resultType,
  userArgumentsCodec,
  valueCodec,
  withoutValues,
} from "./schema";
export { mapSubschemas } from "./schema/json-schema/subschemas";
export { docComment, memberName, TypeScriptWriter } from "./schema/json-schema/typescript";
export { asJson, canonical, copyJson, isObject, isPlainData, type Fields } from "./schema/json";
export { partialReader } from "./schema/reply/partial";
export type { Signature } from "./schema/signature";
export type { Attachment, Encoded, JsonObject } from "./schema/types";
export { checkCounts, checkSettings } from "./settings";
export { startNested, startRun } from "./start";
export { currentFrame, failedJob, type Job } from "./place";
export { holdClaim, type Claim, type Holder } from "./store/claim";
export { checkConnection, isClient, unreachable, type RedisConnection } from "./store/connection";
export { Journal, progressOf } from "./store/journal";
export { Log } from "./store/log";
export { memoryStore } from "./store/memory";
export { restoredError, savedError, type SavedError } from "./store/saved-error";
export { canBeginAgain, deleteRun, loadState, readRun, saveRemoteState } from "./store/saved-runs";
export { replaceFile, replaceFileSync } from "./replace-file";
export { decodeText } from "./text";
export { Tool, type ToolOptions, type ToolParts, type ToolSpec } from "./tool/tool";
export { ToolSet } from "./tool/toolset";
export { outside } from "./views/ambient";
export { withLayers } from "./views/view";
export { valuesAsText } from "./word-index";
