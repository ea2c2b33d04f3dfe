type Call = (document: string) => Promise<{ id: number }>;

export const peers: Record<string, (baseURL: string, maxRetries: number | undefined) => Promise<Call>>;
