export { chatHandler, type ChatHandlerOptions, type Session } from "./handler";
export type { ChatData } from "./protocols/ai-sdk";
