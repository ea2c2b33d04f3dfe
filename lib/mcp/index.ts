export type { ServerAddress } from "./address";
export { connect, type Connection } from "./connect";
export type { RunningServer } from "./http";
export { serve, type ServeOptions } from "./serve";
export type { ConnectOptions } from "./tools";
