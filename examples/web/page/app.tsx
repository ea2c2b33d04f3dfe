import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { CHAT_URL, Conversation } from "./conversation";
import type { Message } from "./reply";

const CUSTOMERS = [
  { id: "ann", name: "Ann", order: 1042 },
  { id: "bob", name: "Bob", order: 2051 },
];

const signedIn = () => CUSTOMERS.find(({ id }) => document.cookie.includes(`customer=${id}`)) ?? CUSTOMERS[0];

function App() {
  const [customer, setCustomer] = useState(signedIn);
  const [history, setHistory] = useState<Message[] | "failed">();

  /** The server keeps the chat, so a page begins by asking for it. */
  async function open(next: typeof customer, erase = false) {
    document.cookie = `customer=${next.id}; samesite=strict`;
    setCustomer(next);
    setHistory(undefined);
    try {
      if (erase) await fetch(`${CHAT_URL}/messages`, { method: "DELETE" });
      const messages = (await (await fetch(`${CHAT_URL}/messages`)).json()) as Message[];
      if (signedIn() === next) setHistory(messages);
    } catch {
      setHistory("failed");
    }
  }
  useEffect(() => void open(customer), []);

  return (
    <>
      <header>
        <h1>
          <svg viewBox="0 0 32 32" aria-hidden="true">
            <path d="M5 23 13 9l5 8 3-4 6 10z" />
          </svg>
          Trailhead <span>support</span>
        </h1>
        <div className="customers" role="group" aria-label="Signed in as">
          {CUSTOMERS.map((each) => (
            <button key={each.id} aria-pressed={each === customer} onClick={() => open(each)}>
              {each.name}
            </button>
          ))}
        </div>
        <button onClick={() => open(customer, true)}>New chat</button>
      </header>
      {history === "failed" ? (
        <p className="note" role="alert">
          The chat could not be loaded. <button onClick={() => open(customer)}>Try again</button>
        </p>
      ) : (
        history && <Conversation {...customer} history={history} />
      )}
    </>
  );
}

createRoot(document.getElementById("app")!).render(<App />);
