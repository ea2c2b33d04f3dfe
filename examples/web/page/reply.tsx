// React writes every string as text, so markup from a model or a user is never run.
import type { UIMessage } from "ai";
import type { ChatData } from "llmethod/server";
import { Fragment } from "react";
import type { Order } from "../shop";
import type { Citation } from "../support";

type Tools = {
  searchHelp: { input: { question: string }; output: Citation };
  listOrders: { input: object; output: null };
  refund: { input: { orderId: number }; output: Order };
};
export type Message = UIMessage<{ status: string }, ChatData, Tools>;
type Part = Message["parts"][number];
/** Absent once a later message has overtaken the approval. */
type OnAnswer = ((answer: { id: string; approved: boolean }) => unknown) | undefined;

function Source({ title, body, quote }: Citation) {
  return (
    <figure className="card">
      <figcaption>Help centre · {title}</figcaption>
      <blockquote>
        {body.slice(0, quote?.start)}
        {quote && <mark>{quote.text}</mark>}
        {quote && body.slice(quote.end)}
      </blockquote>
    </figure>
  );
}

function Refund({ part, onAnswer }: { part: Extract<Part, { type: "tool-refund" }>; onAnswer: OnAnswer }) {
  const title = `Refund order ${part.input?.orderId}`;
  if (part.state === "approval-requested" && onAnswer) {
    const { id } = part.approval;
    return (
      <section className="card approval">
        <h3>{title}?</h3>
        <p>The money goes back to your card. Nothing happens until you approve.</p>
        <button className="primary" onClick={() => onAnswer({ id, approved: true })}>
          Approve
        </button>
        <button onClick={() => onAnswer({ id, approved: false })}>Deny</button>
      </section>
    );
  }
  if (part.state === "output-available")
    return <p className="step done">{`Refunded €${part.output.euros} for ${part.output.item}`}</p>;
  if (part.state === "output-error") return <p className="step failed">{part.errorText}</p>;
  if (part.state === "output-denied" || part.state === "approval-requested")
    return <p className="step failed">{title}: not approved</p>;
  return <p className="step">{title}</p>;
}

export function Reply({ message, onAnswer }: { message: Message; onAnswer: OnAnswer }) {
  function progressOf(callId: string) {
    const part = message.parts.find((each) => each.type === "data-progress" && each.id === callId);
    return part?.type === "data-progress" ? String(part.data.data) : undefined;
  }

  function show(part: Part) {
    switch (part.type) {
      case "text":
        return <p className="text">{part.text}</p>;
      case "tool-searchHelp":
        if (part.state === "output-available") return <Source {...part.output} />;
        if (part.state === "output-error") return <p className="step failed">The search did not finish</p>;
        return <p className="step">{progressOf(part.toolCallId) ?? "Searching the help centre"}</p>;
      case "tool-listOrders":
        if (part.state === "output-error") return <p className="step failed">Your orders were not read</p>;
        return <p className={part.state === "output-available" ? "step done" : "step"}>Your orders</p>;
      case "tool-refund":
        return <Refund part={part} onAnswer={onAnswer} />;
      case "data-effects":
        return <p className="note">A refund that was made for the earlier answer still stands.</p>;
    }
  }

  return (
    <article className="reply">
      {message.parts.map((part, index) => (
        <Fragment key={index}>{show(part)}</Fragment>
      ))}
      {message.metadata?.status === "stopped" && <p className="stopped">Stopped</p>}
    </article>
  );
}
