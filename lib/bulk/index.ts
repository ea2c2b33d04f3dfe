export { readRows, type ReadRowsOptions, type Rows } from "./rows";
