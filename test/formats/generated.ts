// This file is generated. Do not edit.
export interface Refund {
  order: string;
  /** @default true */
  dryRun?: boolean;
}
