// Tells the session of its terminals, outside tool calls.
import type { Waking } from "../../agent/src/index.ts"
import type { Library, Pi } from "./host.ts"

type Message = Parameters<Waking["Service"]>[0]

export type Send = (message: Message) => void

const customType = "effect-custody"

/**
 * Gives the way to send a message. When the person interrupts the model, pi drops the messages in its queue. So one for
 * a busy model is held here until its turn ends, and after an interruption it joins the session without waking it.
 */
export const openMessages = (pi: Pi, { Text }: Library): Send => {
  const held: Array<Message> = []
  let state: "idle" | "busy" | "interrupted" = "idle"
  const flush = (): void => {
    for (const { text: content, description, resume } of held.splice(0)) {
      const triggerTurn = resume && state !== "interrupted"
      pi.sendMessage({ customType, content, display: true, details: { description } }, { triggerTurn })
    }
  }

  pi.registerMessageRenderer(
    customType,
    ({ content, details }, { expanded }) => new Text(expanded ? content : details.description, 1, 0),
  )
  pi.on("agent_start", () => void (state = "busy"))
  pi.on("turn_end", (_, { signal }) => {
    if (signal?.aborted) state = "interrupted"
    flush()
  })
  pi.on("agent_settled", () => {
    flush()
    state = "idle"
  })
  return (message) => {
    held.push(message)
    if (state !== "busy" || !message.resume) flush()
  }
}
