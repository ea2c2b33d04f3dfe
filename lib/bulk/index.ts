export type { MapResult } from "./job";
export { map, type MapOptions, type MapResults } from "./map";
export type { MapProgress } from "./progress";
export { readRows, type ReadRowsOptions, type Rows } from "./rows";
