// A bundle may hide class-transformer from llmethod, which must know of each `@Exclude()`. So the plugins have every
// copy of it add its metadata storage to a global list.
import { BUNDLED_STORAGES } from "../../lib/schema/codec/transformer-builds";

export const STORAGE_MODULE = /[\\/]class-transformer[\\/](?:cjs|esm5|esm2015)[\\/]storage\.js$/;

export function withStorageListed(source: string): string {
  const list = `globalThis[${JSON.stringify(BUNDLED_STORAGES)}]`;
  return source.replace(
    /((?:exports\.)?defaultMetadataStorage) = new .*;/,
    `$& ${list} = (${list} || []).concat($1);`,
  );
}
