// `JSON.parse` rounds an integer past 2^53, such as a 64-bit id, and a tool must not run on other digits.
import { survey } from "../schema/json";
import { JsonParser, LOST_DIGITS } from "../schema/reply/parser";

/** A quick test, which most texts fail. */
export const LONG_NUMBER = /\d{15}/;

/** Turns a call's arguments from an object into a string of JSON, if they hold a number that parsing would round. */
export function quoteLongArguments(json: string): string {
  if (!LONG_NUMBER.test(json)) return json;
  const keys = /"(?:input|arguments|parameters)"\s*:\s*(?=\{)/g;
  let [quoted, from] = ["", 0];
  while (keys.test(json)) {
    const [parser, start] = [new JsonParser(), keys.lastIndex];
    keys.lastIndex = parser.push(json, start);
    if (!survey(parser.json).hugeNumbers) continue;
    quoted += json.slice(from, start) + JSON.stringify(json.slice(start, keys.lastIndex));
    from = keys.lastIndex;
  }
  return quoted + json.slice(from);
}

/** For arguments that were parsed before they reached us. A number that may be rounded will go back for repair. */
export function markRounded(json: string): string {
  if (!LONG_NUMBER.test(json)) return json;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.e+-]*/g, (token) => {
    // A number with an exponent is a measurement, and no id.
    const isLong = Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER && !token.includes("e");
    return isLong && String(Number(token)) === token ? LOST_DIGITS : token;
  });
}
