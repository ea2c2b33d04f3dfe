import type { Attempt, Turn } from "../../models/model";
import { Fifo } from "./fifo";

/** Runs that are under way go first, but every fourth turn is a new run's. */
const NEW_RUN_EVERY = 4;

/** One model request, through all its attempts. */
export interface Ticket {
  /** Its run has made a request before. */
  underWay: boolean;
  refused?: { count: number; since: number };
}

interface Waiter {
  attempt: Attempt;
  ticket: Ticket;
  /** Ends the wait. Undefined once it has left the line. */
  settle: ((turn: Turn | Promise<never>) => void) | undefined;
}

/** The attempts that wait at one gate, and whose turn is next. */
export class Line {
  size = 0;
  /** These would rather be refused than wait out a rate limit, so they do not stand behind those that do. */
  readonly #impatient = new Fifo<Waiter>();
  readonly #underWay = new Fifo<Waiter>();
  readonly #new = new Fifo<Waiter>();
  #turns = 0;

  /** `onAbort` is called if the attempt's signal takes it out of the line. */
  join(attempt: Attempt, ticket: Ticket, onAbort: () => void): Promise<Turn> {
    const { signal, patient } = attempt;
    return new Promise((resolve) => {
      const abort = (): void => {
        waiter.settle?.(Promise.reject(signal!.reason));
        onAbort();
      };
      const waiter: Waiter = {
        attempt,
        ticket,
        settle: (turn) => {
          signal?.removeEventListener("abort", abort);
          waiter.settle = undefined;
          this.size--;
          this.#turns++;
          resolve(turn);
        },
      };
      signal?.addEventListener("abort", abort);
      (!patient ? this.#impatient : ticket.underWay || ticket.refused ? this.#underWay : this.#new).push(
        waiter,
      );
      this.size++;
    });
  }

  get firstPatient(): Waiter | undefined {
    const [underWay, fresh] = [firstOf(this.#underWay), firstOf(this.#new)];
    return this.#turns % NEW_RUN_EVERY === 0 ? (fresh ?? underWay) : (underWay ?? fresh);
  }

  /** The first patient attempt and the first impatient one. They take turns to come first. */
  get heads(): Waiter[] {
    const heads = [this.firstPatient, firstOf(this.#impatient)].filter((head) => head !== undefined);
    return this.#turns % 3 === 0 ? heads.reverse() : heads;
  }
}

/** Drops those that have left the line. */
function firstOf(queue: Fifo<Waiter>): Waiter | undefined {
  while (queue.first && !queue.first.settle) queue.shift();
  return queue.first;
}
