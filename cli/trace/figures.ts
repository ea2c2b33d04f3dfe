import type { Usage } from "../../lib/models/model";
import { costText } from "../../lib/models/prices";
import { markup, type Html } from "./html";

/** The headline figures of a page. */
export function figures(list: [label: string, value: string][]): Html {
  return markup`<dl>${list.map(([label, value]) => markup`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function costFigure(usage: Usage): [string, string][] {
  return usage.cost === undefined ? [] : [["cost", costText(usage)]];
}
