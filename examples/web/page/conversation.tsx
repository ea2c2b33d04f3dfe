import { useChat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useRef, useState, type SyntheticEvent } from "react";
import { Reply, type Message } from "./reply";

/** Both customers use this id. The server keeps their chats apart. */
const CHAT_ID = "support";
export const CHAT_URL = `/api/chat/${CHAT_ID}`;

const textOf = ({ parts }: Message) => parts.map((part) => (part.type === "text" ? part.text : "")).join("");

export function Conversation({ name, order, history }: { name: string; order: number; history: Message[] }) {
  const { messages, status, error, sendMessage, regenerate, addToolApprovalResponse } = useChat<Message>({
    id: CHAT_ID,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const [draft, setDraft] = useState("");
  const [editing, setEditing] = useState<string>();
  const input = useRef<HTMLTextAreaElement>(null);
  const busy = status === "submitted" || status === "streaming";
  const suggestions = [
    "Can I return boots that I have tried on?",
    "Where are my orders?",
    `Refund order ${order}`,
  ];

  function edit(message?: Message) {
    setEditing(message?.id);
    setDraft(message ? textOf(message) : "");
    input.current?.focus();
  }

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (busy || draft.trim() === "") return;
    void sendMessage({ text: draft, messageId: editing });
    edit(undefined);
  }

  // Closing the connection would leave the run going, as a reload does.
  const stop = () => fetch(`${CHAT_URL}/stream`, { method: "DELETE" });

  return (
    <>
      <main>
        <div className="thread" role="log" aria-busy={busy}>
          {messages.length === 0 && (
            <section className="welcome">
              <h2>Hello {name}, how can we help?</h2>
              {suggestions.map((text) => (
                <button key={text} onClick={() => sendMessage({ text })}>
                  {text}
                </button>
              ))}
            </section>
          )}
          {messages.map((message) =>
            message.role === "user" ? (
              <article key={message.id} className="user">
                <button className="quiet" disabled={busy} onClick={() => edit(message)}>
                  Edit
                </button>
                <p>{textOf(message)}</p>
              </article>
            ) : (
              <Reply
                key={message.id}
                message={message}
                onAnswer={message === messages.at(-1) ? addToolApprovalResponse : undefined}
              />
            ),
          )}
          {busy && <p className="typing" aria-label="Writing" />}
          {error && (
            <p className="note" role="alert">
              Sorry, something went wrong on our side.
            </p>
          )}
          {!busy && messages.length > 0 && (
            <button className="quiet again" onClick={() => regenerate()}>
              Answer again
            </button>
          )}
        </div>
      </main>
      <form onSubmit={submit}>
        {editing && (
          <p className="editing">
            Your edit replaces this message and all that follows it.
            <button type="button" className="quiet" onClick={() => edit(undefined)}>
              Cancel
            </button>
          </p>
        )}
        <textarea
          ref={input}
          rows={1}
          aria-label="Message"
          placeholder="Write a message"
          value={draft}
          onChange={({ target }) => setDraft(target.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing) submit(event);
          }}
        />
        {busy ? (
          <button key="stop" type="button" onClick={stop}>
            Stop
          </button>
        ) : (
          <button className="primary" disabled={draft.trim() === ""}>
            Send
          </button>
        )}
      </form>
    </>
  );
}
