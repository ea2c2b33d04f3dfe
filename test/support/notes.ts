// Helpers that keep state for an object, from another file than the class that calls them.
export function askUnlessOff(
  bot: { ask(question: string): Promise<string> } | false,
): Promise<string> | undefined {
  return bot === false || !Reflect.has(bot, "ask") ? undefined : bot.ask("?");
}

export const notes = new WeakMap<object, string>();

function lookUp(key: object) {
  return notes.get(key);
}

export const noteOf = (owner: object) => lookUp(owner);

export async function askWithNote(bot: { ask(question: string): Promise<string> }, wait: Promise<unknown>) {
  const note = notes.get(bot)!;
  await wait;
  return bot.ask(note);
}

export async function askLater(bot: { ask(question: string): Promise<string> } | undefined) {
  await Promise.resolve();
  return bot === undefined ? "nobody" : bot.ask("?");
}
