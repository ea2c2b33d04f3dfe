import { resolve } from "node:path";
import type { ModelRequest, Reply } from "../../index";
import { digest } from "../../internal";
import { RecordingFile } from "./file";
import type { Exchange, Settings } from "./format";
import { hideSecrets } from "./secrets";
import { formsOf, keyOf, storedMessage, storedSettings } from "./stored";

/** A sequence of messages that is in the file. */
interface Prefix {
  /** The index of an exchange whose request begins with it. */
  exchange: number;
  /** The longer sequences, by the key of their next message. */
  next: Map<string, Prefix>;
}

const recorders = new Map<string, Recorder>();

/** Saves each message and each set of settings once, so that a file grows in step with a run's rounds. */
export class Recorder {
  readonly #start: Prefix = { exchange: 0, next: new Map() };
  /** The index of the exchange that holds each set of settings. */
  readonly #settings = new Map<string, number>();
  #count = 0;

  private constructor(private readonly file: RecordingFile) {}

  /** One process has one recorder for a file, so that several tests can add to it. */
  static of(file: string): Recorder {
    const path = resolve(file);
    if (!recorders.get(path)?.file.isIntact) recorders.set(path, new Recorder(new RecordingFile(path)));
    return recorders.get(path)!;
  }

  /**
   * What the file held before a secret was known is referred to as it is. A second copy with a placeholder
   * would show which of its words the secret is.
   */
  save(request: ModelRequest, reply: Reply, model: string): void {
    const { secrets = [] } = request;
    const forms = request.messages.map((message) => formsOf(message, secrets));
    let [prefix, shared] = [this.#start, 0];
    for (const { sent, hidden } of forms) {
      const longer = prefix.next.get(keyOf(sent)) ?? prefix.next.get(keyOf(hidden));
      if (!longer) break;
      [prefix, shared] = [longer, shared + 1];
    }
    const sent = storedSettings(request);
    const hidden = hideSecrets(sent, secrets);
    const exchange: Exchange = {
      settings: this.#settings.get(settingsKey(sent)) ?? this.#settings.get(settingsKey(hidden)) ?? hidden,
      after: shared > 0 ? { exchange: prefix.exchange, messages: shared } : undefined,
      messages: forms.slice(shared).map((each) => each.hidden),
      reply: hideSecrets({ ...reply, message: storedMessage(reply.message) }, secrets),
    };
    this.file.add(exchange, model);

    const index = this.#count++;
    if (exchange.settings === hidden) this.#settings.set(settingsKey(hidden), index);
    for (const message of exchange.messages) {
      const longer = { exchange: index, next: new Map<string, Prefix>() };
      prefix.next.set(keyOf(message), longer);
      prefix = longer;
    }
  }
}

const settingsKey = (settings: Settings): string => digest(JSON.stringify(settings));
