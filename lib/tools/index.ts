export { isPublicAddress } from "./http/address";
export { files, type FilesOptions } from "./files";
export { http, type HttpOptions } from "./http";
export { sandbox, type SandboxOptions } from "./sandbox";
export { shell, type ShellOptions } from "./shell";
export { webSearch, type WebSearchOptions } from "./web-search";
